// The stap command: runs the passes in order.
#pragma once

namespace spile::driver {

// Returns the exit status: as in SystemTap, 1 for any failure.
int run_stap(int argc, char** argv);

}  // namespace spile::driver
