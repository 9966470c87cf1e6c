# libdw is opened only when a script asks for source lines, so just its headers are needed here.
find_library(IBERTY iberty REQUIRED)
spile_library(stacks spile_attach spile_kernel spile_system ${IBERTY} ${CMAKE_DL_LIBS})
