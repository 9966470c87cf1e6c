// Events of the kernel's perf subsystem: timer.profile, perf.*, kernel.data and process.data.
#include <fmt/core.h>
#include <linux/perf_event.h>

#include "compiler/probes/family.hpp"
#include "compiler/probes/programs.hpp"

namespace spile::probes {
namespace {

constexpr std::int64_t default_period = 1'000'000;

void resolve_profile(const Request& request) {
  const std::int64_t* given = request.number("hz");
  const std::int64_t hertz = given ? *given : ticks_per_second(request.catalog.kernel());
  if (hertz <= 0) fail("frequency must be greater than 0");
  request.add(abi::PerfEvent{PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, std::uint64_t(hertz), true});
}

void resolve_perf(const Request& request) {
  const std::string* counter = request.text("counter");
  if (counter && counter->empty()) fail("missing perf counter name");
  const bool is_frequency = request.has("hz");
  const std::int64_t period = request.number_or(is_frequency ? "hz" : "sample", default_period);
  if (period <= 0) fail(fmt::format("invalid perf sample period {}", period));
  const abi::PerfEvent event{std::uint32_t(*request.number("type")),
                             std::uint64_t(*request.number("config")),
                             std::uint64_t(period),
                             is_frequency,
                             request.has("process"),
                             counter ? *counter : ""};
  if (!request.has("process")) {
    request.add(event);
    return;
  }
  for (const std::string& path : find_programs(request))
    request.add(event).guard = program_guard(request, path);
}

// The processor watches 1, 2, 4 or 8 bytes.
std::uint8_t watch_length(const Request& request) {
  const std::int64_t wanted = request.number_or("length", 1);
  if (wanted < 1 || wanted > 8) fail("a hardware breakpoint covers from 1 to 8 bytes");
  std::uint8_t length = 1;
  while (length < wanted) length *= 2;
  return length;
}

ir::Address kernel_variable(debuginfo::Binary& image, const std::string& name) {
  // Without a symbol table, staprun looks the name up in the running kernel.
  if (image.symbols().empty()) return {"kernel", name, 0};
  const std::vector<Symbol> symbols = image.find_symbols(name);
  if (symbols.empty()) fail(fmt::format("the kernel has no symbol \"{}\"", name));
  const std::optional<ir::Address> address = image.relocatable(symbols.front().address);
  if (!address) fail(fmt::format("\"{}\" is a per-CPU variable, which has no single address", name));
  return *address;
}

void resolve_kernel_data(const Request& request) {
  const std::string* name = request.text("data");
  const ir::Address address = name ? kernel_variable(request.catalog.kernel().image(), *name)
                                   : ir::Address{"kernel", "", *request.number("data")};
  request.add(abi::WatchEvent{address, watch_length(request), request.has("rw")}).site.module = "kernel";
}

std::int64_t program_variable(const Request& request, const std::string& name) {
  debuginfo::Binary& program = request.catalog.program(find_programs(request).front());
  if (program.is_position_independent())
    fail(fmt::format("{} is position-independent, so \"{}\" has no fixed address; give the address and -x",
                     program.name(), name));
  const std::vector<Symbol> symbols = program.find_symbols(name);
  if (symbols.empty()) fail(fmt::format("{} has no symbol \"{}\"", program.name(), name));
  return static_cast<std::int64_t>(symbols.front().address);
}

void resolve_process_data(const Request& request) {
  const std::string* name = request.text("data");
  const std::int64_t address = name ? program_variable(request, *name) : *request.number("data");
  request.add(abi::WatchEvent{
      {"", "", address}, watch_length(request), request.has("rw"), true, request.number_or("process", 0)});
}

}  // namespace

std::vector<Rule> counter_rules() {
  return {
      {{"timer.profile{,.tick,.freq.hz(number)}"}, resolve_profile},
      {{"perf.type(number).config(number){,.sample(number),.hz(number)}{,.process,.process(string)}"
        "{,.counter(string)}"},
       resolve_perf},
      {{"kernel.data{(string),(number),(number).length(number)}.{write,rw}"}, resolve_kernel_data},
      {{"process{,(string),(number)}.data{(string),(number),(number).length(number)}.{write,rw}"},
       resolve_process_data},
  };
}

}  // namespace spile::probes
