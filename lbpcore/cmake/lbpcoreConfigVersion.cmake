# The native interface only grows, so any version at least as new as the one asked for will do.
file(READ "${CMAKE_CURRENT_LIST_DIR}/../_util/version.py" version_source)
string(REGEX MATCH "[0-9]+(\\.[0-9]+)+" PACKAGE_VERSION "${version_source}")
if(NOT PACKAGE_VERSION VERSION_LESS PACKAGE_FIND_VERSION)
  set(PACKAGE_VERSION_COMPATIBLE TRUE)
endif()
if(PACKAGE_VERSION VERSION_EQUAL PACKAGE_FIND_VERSION)
  set(PACKAGE_VERSION_EXACT TRUE)
endif()
