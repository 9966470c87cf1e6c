#include <fmt/core.h>
#include <getopt.h>

#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <stdexcept>

#include "platform/base/descriptor.hpp"
#include "platform/base/files.hpp"
#include "tools/stap-critical-path/report.hpp"
#include "tools/stap-critical-path/slow.hpp"

namespace spile::critical_path {
namespace {

constexpr const char* usage = R"(Usage: stap-critical-path [OPTION]... LOG
Names the chain of threads and operations that held things up.
LOG is the output of `stap --example waits`, or - for standard input.

  --to ID|NAME   explain the time until this thread ended; the default is the
                 script's target, or else the last thread to exit
  --slow         explain each slow request that the log marks, as it arrives
  --ring MB      keep this much of the log for that (16)
  --top N        show the N activities that took longest (10)
  --steps        list every step in order of time instead
  --svg FILE     also draw a timeline
  --trace FILE   also write a trace for Perfetto
  -h, --help     show this text
)";

struct Options {
  std::string log, goal, svg, trace;
  std::size_t top = 10, ring_mib = 16;
  bool slow = false, steps = false, help = false;
};

std::size_t to_count(const char* option, std::string_view text) {
  std::size_t count = 0;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, count).ptr == end && count > 0) return count;
  throw std::runtime_error(fmt::format("{} takes a positive number, not '{}'", option, text));
}

Options parse_options(int argc, char** argv) {
  constexpr option names[] = {{"to", required_argument, nullptr, 't'},
                              {"top", required_argument, nullptr, 'n'},
                              {"svg", required_argument, nullptr, 'g'},
                              {"steps", no_argument, nullptr, 's'},
                              {"trace", required_argument, nullptr, 'p'},
                              {"ring", required_argument, nullptr, 'r'},
                              {"slow", no_argument, nullptr, 'l'},
                              {"help", no_argument, nullptr, 'h'},
                              {}};
  Options options;
  for (int code = 0; (code = getopt_long(argc, argv, "h", names, nullptr)) != -1;) {
    switch (code) {
      case 't': options.goal = optarg; break;
      case 'n': options.top = to_count("--top", optarg); break;
      case 'r': options.ring_mib = to_count("--ring", optarg); break;
      case 'p': options.trace = optarg; break;
      case 'l': options.slow = true; break;
      case 'g': options.svg = optarg; break;
      case 's': options.steps = true; break;
      case 'h': return {.help = true};
      default: throw std::runtime_error("try 'stap-critical-path --help'");
    }
  }
  if (optind != argc - 1) throw std::runtime_error("give one log; try 'stap-critical-path --help'");
  options.log = argv[optind];
  if (std::error_code ignored; std::filesystem::equivalent(options.log, options.svg, ignored))
    throw std::runtime_error("--svg would overwrite the log");
  if (std::error_code ignored; std::filesystem::equivalent(options.log, options.trace, ignored))
    throw std::runtime_error("--trace would overwrite the log");
  if (options.slow && !options.goal.empty())
    throw std::runtime_error("--slow and --to both choose what to explain");
  return options;
}

void explain(const Options& options, const Log& log, const Goal& goal, bool with_files) {
  const Path path = find_path(goal);
  fmt::print("{}{}", options.steps ? list_of_steps(path) : ranking(path, options.top),
             rivals_for_cpus(log, path, options.top));
  if (with_files && !options.svg.empty()) write_file(options.svg, svg_timeline(path));
  if (with_files && !options.trace.empty()) write_file(options.trace, trace_events(path));
}

// The files are of the slowest request so far.
void explain_slow_requests(const Options& options) {
  std::ios::sync_with_stdio(false);
  std::ifstream file(options.log == "-" ? "/dev/null" : options.log);
  if (!file) throw_errno("cannot open " + options.log);
  Microseconds slowest = 0;
  const auto explain_one = [&](const Log& log, const Goal& goal) {
    explain(options, log, goal, goal.to - goal.from > slowest);
    slowest = std::max(slowest, goal.to - goal.from);
    fmt::print("\n");
    std::fflush(stdout);
  };
  if (follow_slow_requests(options.log == "-" ? std::cin : file, options.ring_mib << 20, explain_one) == 0)
    fmt::print("No request passed the threshold.\n");
}

void run(const Options& options) {
  if (options.help) return fmt::print("{}", usage);
  if (options.slow) return explain_slow_requests(options);
  constexpr std::size_t most_bytes = std::size_t{64} << 20;
  const Log log = parse_log(options.log == "-" ? read_to_end(STDIN_FILENO, "standard input", most_bytes)
                                               : read_file(options.log, most_bytes));
  if (!log.unreadable_lines.empty()) {
    fmt::print(stderr, "WARNING: lines that are not records: {}, the first at line {}\n",
               log.unreadable_lines.size(), log.unreadable_lines.front());
  }
  explain(options, log, choose_goal(log, options.goal), true);
}

}  // namespace
}  // namespace spile::critical_path

int main(int argc, char** argv) {
  try {
    spile::critical_path::run(spile::critical_path::parse_options(argc, argv));
    spile::check(std::fflush(stdout), "cannot write the output");
    return EXIT_SUCCESS;
  } catch (const std::exception& error) {
    fmt::print(stderr, "ERROR: {}\n", error.what());
    return EXIT_FAILURE;
  }
}
