// The command line of stap.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "compiler/module/kbuild.hpp"
#include "compiler/probes/resolver.hpp"
#include "compiler/semantics/program/inputs.hpp"
#include "compiler/source/diagnostics.hpp"
#include "compiler/syntax/parser.hpp"
#include "platform/arch/arch.hpp"
#include "platform/base/cache.hpp"
#include "platform/system/cgroups.hpp"

namespace spile::driver {

inline constexpr int pass_count = 5;

enum class Task : std::uint8_t {
  compile,
  list_probes,
  list_probes_and_variables,
  dump_probe_types,
  dump_probe_aliases,
  dump_functions,
  show_help,
  show_version,
  check_machine,
  clean_cache,
  list_examples,
  serve_editor,
};

// What stap hands on to staprun, as the user wrote it.
struct RunOptions {
  std::optional<std::string> command;
  std::int64_t target_pid = 0;
  std::int64_t namespaces_pid = 0;
  std::string output_path;
  std::int64_t timeout_ms = 0;
  std::int64_t buffer_mib = 0;
  std::vector<std::string> assignments;  // of -G
  std::string rotation;                  // of -S
  bool background = false;
  bool json = false;
  std::optional<CgroupChoice> cgroup;
  std::optional<std::int64_t> monitor_seconds;  // between the updates of --monitor

  std::vector<std::string> remotes;
  bool remote_prefix = false;
  bool merges = false;

  std::optional<std::string> vm_series;  // set by --vm, and empty for the default kernel
  std::vector<std::string> vm_writable;
};

struct ModuleOptions {
  bool keeps_files = false;                 // -k
  std::string folder;                       // of --tmpdir
  std::vector<std::string> make_arguments;  // of -B
  std::vector<std::string> information;     // of --modinfo
  std::optional<module::SigningKey> signing_key;
};

struct Options {
  std::vector<std::string> words;  // from which the rest was read
  Task task = Task::compile;
  int last_pass = pass_count;
  std::array<int, pass_count> verbosity{};
  source::Diagnostics::Warnings warnings = source::Diagnostics::Warnings::shown;
  std::string color = "auto";
  std::vector<std::string> cautions;  // about options that have less effect than in SystemTap

  std::optional<std::string> script_text;  // of -e, or made from -l
  std::string script_path;                 // "-" for standard input
  bool script_is_example = false;
  std::vector<std::string> extra_scripts;  // of -E
  std::vector<std::string> library_folders;
  std::vector<std::string> stack_files;  // of -d

  const Arch* arch = &Arch::of_this_machine();  // of the target
  std::string program_root;                     // a sysroot for programs alone
  syntax::Environment environment;              // without its files and callbacks
  semantics::Options analysis;                  // without its files
  std::string release, sysroot;
  std::map<std::string, std::string> target_environment;  // of --sysenv
  std::string download;                                   // of --download-debuginfo: yes, no or seconds
  CacheUse cache_use = CacheUse::read_and_write;
  bool check_version = false;
  std::string bundle_name;            // of -m
  std::string bundle_suffix = ".ko";  // which wrappers written for SystemTap look for
  bool force_kernel = false;
  bool timing = false;
  bool callees_match_all = false;
  std::vector<std::pair<int, std::uint64_t>> resource_limits;  // for setrlimit
  std::optional<probes::ChosenFiles> chosen_files;             // of `run.cgroup`, wherever that is
  ModuleOptions module;
  RunOptions run;

  [[nodiscard]] bool verbose(int pass) const { return verbosity[pass - 1] > 0; }
};

class UsageError : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

// `words` leaves out the program's name. Throws UsageError.
Options parse_options(std::vector<std::string> words);

std::string help_text();
std::string version_text();

}  // namespace spile::driver
