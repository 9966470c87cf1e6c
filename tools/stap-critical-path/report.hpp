// The critical path as text, and as a picture.
#pragma once

#include <string>

#include "tools/stap-critical-path/path.hpp"

namespace spile::critical_path {

inline double milliseconds(Microseconds time) { return static_cast<double>(time) / 1000; }

std::string headline(const Goal& goal);

// Such as "cat(12) waited for the disk in read /etc/motd".
std::string describe(const Step& step);

// Such as "sh(10) in wait4".
std::string describe(const Waiter& waiter);

// The `most` activities that took longest, each with the chain of threads that it held up.
std::string ranking(const Path& path, std::size_t most);

std::string list_of_steps(const Path& path);

// Who had the CPUs for which the threads on the path waited. Empty if the log does not say.
std::string rivals_for_cpus(const Log& log, const Path& path, std::size_t most);

std::string svg_timeline(const Path& path);

// In the Trace Event format, which Perfetto opens.
std::string trace_events(const Path& path);

}  // namespace spile::critical_path
