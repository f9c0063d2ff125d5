# What the program and the Python package both do with users' files. It uses the public API and the C library only.

# The report's template, as the bytes of a C array.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page.html)
file(READ page.html template HEX)
string(REGEX REPLACE "(..)" "'\\\\x\\1'," template "${template}")
file(CONFIGURE OUTPUT page.html.inc CONTENT "${template}\n")

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(pellucid_frontend STATIC ${sources})
target_include_directories(pellucid_frontend PUBLIC ${PROJECT_SOURCE_DIR} PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(pellucid_frontend PUBLIC pellucid_core)
