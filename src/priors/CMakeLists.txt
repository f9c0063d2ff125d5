file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
target_sources(pellucid_core PRIVATE ${sources})

# Neither the build tool nor ccache can see through .incbin, so the file's hash joins the command line.
set(builtin ${PROJECT_SOURCE_DIR}/assets/builtin.safetensors)
file(SHA1 ${builtin} builtin_hash)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${builtin})
set_source_files_properties(load.c TARGET_DIRECTORY pellucid_core PROPERTIES
    COMPILE_DEFINITIONS "PEL_BUILTIN_FILE=\"${builtin}\";PEL_BUILTIN_HASH=${builtin_hash}")
