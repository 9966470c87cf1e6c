// Links a bundle's routines into BPF programs and loads them.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "platform/base/descriptor.hpp"
#include "runtime/host/attach/running_kernel.hpp"
#include "runtime/host/bpf/specializing.hpp"
#include "runtime/host/kernel/arena.hpp"

struct btf;

namespace spile::host {

// Throws for a failed bpf(2) call, and says what to do when the cause is a lack of privilege.
int check_bpf(int result, const std::string& action);

enum class ImitatedEvent : std::uint8_t { call_entry, call_exit, iterator };

// A cgroup, and how far below the top of the kernel's hierarchy it lies. Level 0 holds every task.
struct CgroupFilter {
  std::uint64_t id = 0;
  int level = 0;
};

// See understudies.hpp.
struct Cue {
  int cell = -1;
  bool is_understudy = false;
  const std::vector<bpf_insn>* code =
      nullptr;  // it comes first, and leaves the context as the first argument
};

struct LoadRequest {
  std::uint32_t handler = 0;
  abi::Form form = abi::Form::triggered;
  std::uint32_t program_type = 0;  // a bpf_prog_type
  std::uint32_t attach_type = 0;   // a bpf_attach_type
  std::uint32_t attach_btf_id = 0;
  int attach_btf_fd = 0;  // of a module's BTF
  bool sleepable = false;
  bool is_uprobe = false;
  bool may_be_preempted = false;  // so that another run of it can start on the same CPU
  // Set if it runs in place of a raw tracepoint: at the trace event of system calls, or at a kprobe on the
  // function that calls a tracepoint's probes.
  std::optional<ImitatedEvent> imitated_event;
  std::array<std::uint8_t, ir::argument_registers.size() - 1> argument_sizes{};  // at that function
  // The site's index is this constant, or else element 0 of the per-CPU array of 32-bit numbers
  // `site_cell`, or else the attachment's cookie.
  std::optional<std::uint32_t> site;
  int site_cell = -1;
  // If set, `site_cell` is a hash map from a uprobe's offset in its file. That offset is found by adding each
  // of these in turn to an address, at first the task's, and loading a word.
  std::optional<std::array<std::uint32_t, 4>> path_to_uprobe_offset;
  int counters = -1;  // the array of perf events behind Op::read_counter
  CgroupFilter cgroup;
  Cue cue;
  std::vector<bpf_insn> shortcut;  // see HitCounters::shortcut_for_target(); it follows the cue
  bool loads_plainly = true;       // where the verifier lets a load do what a helper would
};

// Descriptors of the maps that every program may use. `segments` is -1 when the script has no heap, and so is
// `no_segments`, which is like it but stays empty.
struct SharedMaps {
  int arena = -1, segments = -1, no_segments = -1, ring = -1;
};

class Bindings;
struct InterruptSwitches;

class Programs {
 public:
  Programs(const abi::Bundle& bundle, const Arena& arena, SharedMaps maps);

  KernelTypes kernel_types;
  std::chrono::nanoseconds time_loading{};  // nearly all of it is the verifier's

  // These give a descriptor that stays this object's own.
  int load(const LoadRequest& request);
  int service();
  int adopt(std::uint32_t handler, Descriptor program);
  // Tries only the best form of each program, on all the CPUs. Gives -1 for those that load() must see to.
  std::vector<int> load_side_by_side(const std::vector<LoadRequest>& requests);

  // Whether a tracepoint's handler follows pointers that it could load plainly if it knew their types.
  [[nodiscard]] bool gains_from_typed_arguments(std::uint32_t handler);

  [[nodiscard]] bool reads_kernel_stack(std::uint32_t handler, abi::Form form) const;

  // The handlers whose misses can be told only in the end, as understudies take some.
  std::set<std::uint32_t> understudied;
  // By handler: how often the kernel skipped its programs because they were running on that CPU already.
  [[nodiscard]] std::vector<std::uint64_t> recursion_misses() const;

 private:
  struct Linked;
  void describe_routines();
  [[nodiscard]] const std::string& entry_of(std::uint32_t handler, abi::Form form) const;
  const RoutineCode& specialized(std::uint32_t number, const Bindings& bindings);
  Linked link(const std::string& entry, LoadRequest request, InterruptSwitches switches);
  int try_load(const std::string& entry, const LoadRequest& request, InterruptSwitches switches,
               std::string* log = nullptr);
  Descriptor load(const std::string& entry, const LoadRequest& request);
  [[nodiscard]] int submit(const Linked& linked, std::string* log = nullptr) const;
  InterruptSwitches switches_for(const LoadRequest& request);
  int keep(const LoadRequest& request, Descriptor program);

  const abi::Bundle& bundle_;
  const Arena& arena_;
  SharedMaps maps_;
  std::unordered_map<std::string, std::uint32_t> routine_numbers_;
  std::map<std::vector<std::uint64_t>, RoutineCode> specialized_;
  std::unique_ptr<btf, void (*)(btf*)> types_;
  std::vector<int> routine_types_;
  std::multimap<std::uint32_t, Descriptor> loaded_;  // by handler
  std::vector<Descriptor> understudies_;
  Descriptor service_;
};

}  // namespace spile::host
