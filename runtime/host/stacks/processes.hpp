// What staprun knows of traced processes: their mappings, their files, and the stacks that it unwinds for
// them.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "runtime/host/stacks/kernel_view.hpp"
#include "runtime/host/stacks/mappings.hpp"
#include "runtime/host/stacks/needs.hpp"
#include "runtime/host/stacks/program_file.hpp"
#include "runtime/host/stacks/shared_tables.hpp"
#include "runtime/host/stacks/styles.hpp"

namespace spile::host {

class Processes {
 public:
  // Without a kernel and tables it knows only what preload_process() tells it.
  Processes(KernelSide* kernel, SharedTables* tables, const StackNeeds::OfSpace& needs, std::uint64_t target);

  // So that the first hit finds its tables. A file brings the libraries that it needs.
  void preload_program(const std::string& name);
  void preload_process(int pid, bool is_target);
  void take_notices();

  [[nodiscard]] const Mappings& mappings() const { return mappings_; }
  Place place_of(std::uint64_t process, std::uint64_t address, bool after_call, spile_stack_style style);
  [[nodiscard]] std::vector<std::uint64_t> deferred_stack(std::uint64_t ticket) const;
  // `known` has the frames that the handler merged, and then the Python frames that it could not place.
  [[nodiscard]] std::vector<std::uint64_t> deferred_mixed_stack(std::uint64_t ticket,
                                                                std::span<const std::uint64_t> known) const;
  [[nodiscard]] std::vector<std::string> language_warnings() const;
  [[nodiscard]] std::vector<std::string> notes() const;

 private:
  struct File {
    std::unique_ptr<ProgramFile> program;
    spile_word rules = 0;
    std::uint64_t rule_bytes = 0;
    int searches = 0;
    bool has_frames = false;      // it holds a runtime whose frames handlers can read
    std::string unknown_runtime;  // the name of one whose frames they cannot
  };

  struct DeferredStack {
    std::vector<std::uint64_t> frames;
    std::vector<std::uint64_t> starts;  // where on the stack the frames that staprun found start, and end
  };

  struct JitCode {
    std::uint64_t pid = 0, own_pid = 0;
    Descriptor map;
    std::int64_t size = 0;
    Symbols symbols;
  };

  std::uint64_t identity_of(const Descriptor& file);
  void add_file(std::uint64_t identity, std::unique_ptr<ProgramFile> program);
  std::optional<spile_runtime> runtime_in(File& file) const;
  void take_mapping(const spile_mapping_notice& notice);
  void unwind(const std::string& notice);
  std::optional<Label> jit_symbol(std::uint64_t process, std::uint64_t address);

  std::optional<KernelView> kernel_;
  SharedTables* tables_;
  StackNeeds::OfSpace needs_;
  std::uint64_t target_;
  Mappings mappings_;
  std::unordered_map<std::uint64_t, File> files_;              // by identity
  std::unordered_map<std::uint64_t, JitCode> jit_code_;        // by process
  std::unordered_map<std::uint64_t, DeferredStack> deferred_;  // by ticket
  std::set<std::uint64_t> processes_with_frames_;
  std::set<std::string> unknown_runtimes_;  // that handlers have met
};

}  // namespace spile::host
