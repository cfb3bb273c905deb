# find_package(lbpcore) gives the target lbpcore::lbpcore: its header, with nothing to link.
# The header includes Python.h, so link Python::Python or Python::Module as well.
if(NOT TARGET lbpcore::lbpcore)
  get_filename_component(lbpcore_INCLUDE_DIRS "${CMAKE_CURRENT_LIST_DIR}/../include" ABSOLUTE)
  add_library(lbpcore::lbpcore INTERFACE IMPORTED)
  set_target_properties(lbpcore::lbpcore PROPERTIES
    INTERFACE_INCLUDE_DIRECTORIES "${lbpcore_INCLUDE_DIRS}")
endif()
