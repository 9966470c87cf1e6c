// stap: compiles a SystemTap script and runs it.
#include "compiler/driver/driver.hpp"

int main(int argc, char** argv) { return spile::driver::run_stap(argc, argv); }
