pkg_check_modules(GLIB REQUIRED IMPORTED_TARGET glib-2.0)
pkg_check_modules(CLI_LIBRARIES REQUIRED IMPORTED_TARGET vips>=8.12 libtiff-4 cfitsio libcurl)

# Everything but main(), so that fuzzers can link to the parsers.
file(GLOB sources CONFIGURE_DEPENDS */*.c)
add_library(pellucid_cli STATIC ${sources})
target_include_directories(pellucid_cli PUBLIC .)
target_link_libraries(pellucid_cli PUBLIC pellucid_frontend PkgConfig::GLIB PkgConfig::CLI_LIBRARIES)

add_executable(pellucid_program main.c)
target_link_libraries(pellucid_program PRIVATE pellucid_cli)
set_target_properties(pellucid_program PROPERTIES OUTPUT_NAME pellucid RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

include(GNUInstallDirs)
install(TARGETS pellucid_program COMPONENT program)
