// Names such as perf.hw.cpu_cycles, for the generic events in the kernel's linux/perf_event.h.
#pragma once

#include <string>

namespace spile::probes {

// A library file that defines each name as an alias of perf.type(N).config(M).
std::string perf_alias_library();

}  // namespace spile::probes
