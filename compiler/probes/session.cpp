// Events that staprun raises itself: begin, end, error, never, timers and procfs.
#include <fmt/core.h>

#include <cstdlib>

#include "compiler/probes/family.hpp"

namespace spile::probes {
namespace {

constexpr std::int64_t second = 1'000'000'000;
constexpr std::int64_t shortest_interval = 100'000;
constexpr std::int64_t longest_interval = second * 60 * 60 * 24;
constexpr std::int64_t most_jiffies = 1'000'000;

void resolve_lifecycle(const Request& request) {
  using Kind = abi::LifecycleEvent::Kind;
  const std::string& name = request.point[0].name;
  const Kind kind = name == "begin" ? Kind::begin : name == "end" ? Kind::end : Kind::error;
  request.add(abi::LifecycleEvent{kind, request.number_or(name, 0)}).interruptible = true;
}

void resolve_never(const Request& request) { request.add(abi::LifecycleEvent{}).never = true; }

void add_timer(const Request& request, std::int64_t count, std::int64_t unit) {
  const std::int64_t jitter = request.number_or("randomize", 0);
  if (jitter < 0 || jitter > count) fail("randomization value out of range");
  request.add(abi::TimerEvent{count * unit, jitter * unit});
}

void add_interval(const Request& request, std::int64_t count, std::int64_t unit) {
  const std::int64_t least = (shortest_interval + unit - 1) / unit;
  const std::int64_t most = longest_interval / unit;
  if (count < least || count > most) fail(fmt::format("interval value out of range ({}, {})", least, most));
  add_timer(request, count, unit);
}

void resolve_interval(const Request& request) {
  const std::string& unit = request.point[1].name;
  const std::int64_t nanoseconds = unit[0] == 's'   ? second
                                   : unit[0] == 'm' ? 1'000'000
                                   : unit[0] == 'u' ? 1'000
                                                    : 1;
  add_interval(request, *request.number(unit), nanoseconds);
}

void resolve_frequency(const Request& request) {
  const std::int64_t hertz = *request.number("hz");
  if (hertz <= 0) fail("frequency must be greater than 0");
  add_interval(request, (second + hertz / 2) / hertz, 1);
}

void resolve_jiffies(const Request& request) {
  const std::int64_t count = *request.number("jiffies");
  if (count <= 0 || count > most_jiffies) fail("invalid interval for jiffies timer");
  add_timer(request, count, second / ticks_per_second(request.catalog.kernel()));
}

void check_file_path(const std::string& path) {
  if (path.starts_with('/')) fail("procfs path cannot start with a '/'");
  if (path.ends_with('/')) fail("procfs path cannot end with a '/'");
  const std::string framed = '/' + path + '/';
  if (framed.find("//") != std::string::npos) fail("procfs path component cannot be empty");
  if (framed.find("/./") != std::string::npos || framed.find("/../") != std::string::npos)
    fail("procfs path cannot be relative (and contain '.' or '..')");
}

void resolve_file(const Request& request) {
  const std::string* given = request.text("procfs");
  const std::string path = given ? *given : "command";
  check_file_path(path);
  if (request.number_or("maxsize", 1) <= 0) fail("maxsize must be greater than 0");
  const bool on_write = request.has("write");
  const std::int64_t owner_only = on_write ? 0577 : 0377;
  const auto umask = static_cast<std::uint32_t>(request.number_or("umask", owner_only));
  request.add(abi::FileEvent{path, on_write, umask}).interruptible = true;
}

}  // namespace

std::int64_t ticks_per_second(debuginfo::Kernel& kernel) {
  // The work queues have an enumerator for a pause of one second, which serves where /boot is not at hand.
  const auto setting = kernel.config().find("CONFIG_HZ");
  const std::optional<std::int64_t> hertz = setting != kernel.config().end()
                                                ? std::strtoll(setting->second.c_str(), nullptr, 10)
                                                : kernel.image().find_enumerator("CREATE_COOLDOWN");
  if (!hertz || *hertz <= 0)
    fail("neither the kernel's configuration nor its types tell the length of a tick");
  return *hertz;
}

std::vector<Rule> session_rules() {
  return {
      {{"{begin,end,error}{,(number)}"}, resolve_lifecycle},
      {{"never"}, resolve_never},
      {{"timer.{s,sec,ms,msec,us,usec,ns,nsec}(number){,.randomize(number)}"}, resolve_interval},
      {{"timer.hz(number)"}, resolve_frequency},
      {{"timer.jiffies(number){,.randomize(number)}"}, resolve_jiffies},
      {{"procfs{,(string)}{,.umask(number)}.{read,read.maxsize(number),write}"}, resolve_file},
  };
}

}  // namespace spile::probes
