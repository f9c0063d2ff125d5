pkg_check_modules(GLIB REQUIRED IMPORTED_TARGET glib-2.0)
pkg_check_modules(CLI_LIBRARIES REQUIRED IMPORTED_TARGET vips>=8.12 libtiff-4 cfitsio libcurl gexiv2>=0.14
                  libxml-2.0 libjpeg zlib)
pkg_check_modules(OPENEXR IMPORTED_TARGET OpenEXR>=3.1) # Without it, such files are refused.

# Everything but main(), so that fuzzers can link to the parsers.
file(GLOB sources CONFIGURE_DEPENDS */*.c)
add_library(pellucid_cli STATIC ${sources})
target_include_directories(pellucid_cli PUBLIC .)
target_link_libraries(pellucid_cli PUBLIC pellucid_frontend PkgConfig::GLIB PkgConfig::CLI_LIBRARIES)
if(OPENEXR_FOUND)
    target_link_libraries(pellucid_cli PUBLIC PkgConfig::OPENEXR)
endif()

add_executable(pellucid_program main.c)
target_link_libraries(pellucid_program PRIVATE pellucid_cli)
set_target_properties(pellucid_program PROPERTIES OUTPUT_NAME pellucid RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

include(GNUInstallDirs)
install(TARGETS pellucid_program COMPONENT program)
