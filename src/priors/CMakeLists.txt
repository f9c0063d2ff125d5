file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
target_sources(pellucid_core PRIVATE ${sources})

# Neither the build tool nor ccache can see through .incbin, so the file's hash joins the command line.
function(embed source name)
    set(file ${PROJECT_SOURCE_DIR}/assets/${name}.safetensors)
    file(SHA1 ${file} hash)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
    set_source_files_properties(${source} TARGET_DIRECTORY pellucid_core PROPERTIES
        COMPILE_DEFINITIONS "PEL_EMBEDDED_FILE=\"${file}\";PEL_EMBEDDED_HASH=${hash}")
endfunction()

embed(load.c builtin)
embed(estimators.c estimators)
