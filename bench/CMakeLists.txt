# Each NAME.c is the program build/NAME, except for the module that peers.py loads.
file(GLOB programs CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.c)
list(REMOVE_ITEM programs peers_module.c)
foreach(source ${programs})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    target_link_libraries(${name} pellucid_core)
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endforeach()

add_library(bench_peers MODULE peers_module.c)
target_link_libraries(bench_peers pellucid_core)
