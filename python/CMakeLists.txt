find_package(Python 3.11 COMPONENTS Interpreter Development.Module)
if(NOT Python_FOUND)
    message(FATAL_ERROR "Pellucid needs the headers of Python 3.11 or later. On Debian and Ubuntu:\n"
                        "  sudo apt install python3-dev")
endif()

# The library is linked in and hidden, so it can clash with no other copy in the process.
Python_add_library(pellucid_python MODULE core/callbacks.c core/images.c core/jobs.c core/module.c)
target_link_libraries(pellucid_python PRIVATE pellucid_frontend)
target_link_options(pellucid_python PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(pellucid_python PROPERTIES OUTPUT_NAME _core SUFFIX .abi3.so)

if(SKBUILD)
    install(TARGETS pellucid_python DESTINATION pellucid COMPONENT python)
endif()
