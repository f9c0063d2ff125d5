# The man page, the licences, and a .deb of all that is installed.
include(GNUInstallDirs)

# All that is installed, without the tests and benchmarks.
add_custom_target(installable)
add_dependencies(installable pellucid_shared pellucid_static)
if(PELLUCID_CLI)
    add_dependencies(installable pellucid_program)
endif()
if(PELLUCID_CUDA AND TARGET cuda)
    add_dependencies(installable cuda)
endif()

if(PELLUCID_CLI AND NOT CMAKE_CROSSCOMPILING)
    add_custom_command(OUTPUT pellucid.1 DEPENDS pellucid_program cmake/manual VERBATIM
        COMMAND ${PROJECT_SOURCE_DIR}/cmake/manual $<TARGET_FILE:pellucid_program> pellucid.1)
    add_custom_target(pellucid_manual ALL DEPENDS pellucid.1)
    add_dependencies(installable pellucid_manual)
    install(FILES ${PROJECT_BINARY_DIR}/pellucid.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 COMPONENT program)
endif()
install(FILES LICENSE TYPE DOC RENAME copyright)
install(FILES NOTICE docs/training.md TYPE DOC) # The latter credits the pictures behind the built-in prior.

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Pellucid authors" CACHE STRING "The .deb's maintainer")
set(CPACK_PACKAGE_DESCRIPTION "The pellucid program, and the C library with its headers.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION graphics)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON) # With it, installing runs ldconfig.
include(CPack)
