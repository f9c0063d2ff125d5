# libpellucid.so and libpellucid.a, with their headers, pkg-config file and CMake package.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# The API, from the headers. Visibility alone will not do: GCC exports every function that has target_clones.
file(GLOB headers CONFIGURE_DEPENDS include/pellucid/*.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${headers})
set(api "")
foreach(header ${headers})
    file(READ ${header} text)
    string(REGEX MATCHALL "\nPEL_API [^(]*" declarations "${text}")
    list(TRANSFORM declarations REPLACE ".*[^a-z0-9_](pel_)" "--keep-global-symbol=\\1")
    list(APPEND api ${declarations})
endforeach()

# Both libraries are made from one partly linked object in which all but the API is local. An archive of the
# separate objects would bring every internal name into the program that links to it.
set(prelinked ${PROJECT_BINARY_DIR}/pellucid.o)
add_custom_command(OUTPUT ${prelinked} DEPENDS pellucid_core VERBATIM
    COMMAND ${CMAKE_LINKER} -r --whole-archive $<TARGET_FILE:pellucid_core> -o ${prelinked}
    COMMAND ${CMAKE_OBJCOPY} ${api} ${prelinked})
add_custom_target(pellucid_prelinked DEPENDS ${prelinked})

set(dependencies -lfftw3f_threads ${LIBRARIES_LDFLAGS} -pthread -lm -ldl)
foreach(kind shared static)
    string(TOUPPER ${kind} KIND)
    add_library(pellucid_${kind} ${KIND} ${prelinked})
    add_dependencies(pellucid_${kind} pellucid_prelinked)
    set_target_properties(pellucid_${kind} PROPERTIES OUTPUT_NAME pellucid LINKER_LANGUAGE C)
    target_link_libraries(pellucid_${kind} PRIVATE ${dependencies})
    target_include_directories(pellucid_${kind} INTERFACE
        $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
endforeach()

# The structs are public, and until 1.0 any minor release may change them.
set_target_properties(pellucid_shared PROPERTIES EXPORT_NAME pellucid
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
set_target_properties(pellucid_static PROPERTIES EXPORT_NAME static)
write_basic_package_version_file(pellucid-config-version.cmake COMPATIBILITY SameMinorVersion)

# The worker threads run the library's code until their caller ends, which may be after dlclose().
target_link_options(pellucid_shared PRIVATE LINKER:--no-undefined LINKER:-z,nodelete)

# Paths are relative to the file itself, so the prefix can be chosen at install time and moved afterwards.
file(RELATIVE_PATH include_from_lib ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(JOIN dependencies " " private_flags)
configure_file(cmake/pellucid.pc.in pellucid.pc @ONLY)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/pellucid)
install(TARGETS pellucid_shared pellucid_static EXPORT pellucid)
install(DIRECTORY include/pellucid TYPE INCLUDE)
install(EXPORT pellucid NAMESPACE pellucid:: FILE pellucid-config.cmake DESTINATION ${package_folder})
install(FILES ${PROJECT_BINARY_DIR}/pellucid-config-version.cmake DESTINATION ${package_folder})
install(FILES ${PROJECT_BINARY_DIR}/pellucid.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
