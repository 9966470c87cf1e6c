#include "runtime/host/kernel/kernel_side.hpp"

#include <unistd.h>

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <algorithm>
#include <array>
#include <bit>
#include <chrono>
#include <cstring>

#include "platform/arch/arch.hpp"
#include "platform/bundle/storage.hpp"
#include "platform/system/clock.hpp"
#include "runtime/host/kernel/back_end.hpp"
#include "runtime/host/kernel/records.hpp"
#include "runtime/host/kernel/shared_globals.hpp"

namespace spile::host {
namespace {

constexpr std::size_t quiet_ring = 256 << 10;  // for faults alone
constexpr std::size_t event_ring = 4 << 20;
constexpr std::size_t report_ring = 16 << 20;  // a triggered handler's whole report may have to wait in it
constexpr int trigger_attempts = 1000;
constexpr int trigger_pause_us = 1000;

bool prints(const ir::Program& program, ir::FunctionId id, std::vector<bool>& seen) {
  if (seen[id]) return false;
  seen[id] = true;
  for (const ir::Block& block : program.functions[id].blocks) {
    for (const ir::Instruction& instruction : block.code) {
      if (instruction.op == ir::Op::print) return true;
      if (instruction.op == ir::Op::call && prints(program, instruction.subject, seen)) return true;
    }
  }
  return false;
}

std::size_t ring_size(const abi::Bundle& bundle, std::size_t wanted) {
  std::size_t size = std::max<std::size_t>({wanted, quiet_ring, 4 * bundle.bpf.arena.stage_size});
  for (const abi::Handler& handler : bundle.handlers) {
    std::vector<bool> seen(bundle.program.functions.size());
    if (wanted != 0 || handler.placement == abi::Placement::host ||
        !prints(bundle.program, handler.body, seen))
      continue;
    size = std::max(size, handler.placement == abi::Placement::triggered ? report_ring : event_ring);
  }
  return std::bit_ceil(size);
}

std::int64_t wall_clock_offset() {
  const auto wall = std::chrono::system_clock::now().time_since_epoch();
  return std::chrono::nanoseconds(wall).count() - kernel_monotonic_ns();
}

}  // namespace

struct KernelSide::Parts {
  Parts(const abi::Bundle& bundle, BackEnd& back_end)
      : bundle(bundle),
        back_end(back_end),
        arena(bundle, back_end),
        globals(bundle, arena),
        records(bundle.program) {}

  [[nodiscard]] spile_counters& counters(std::uint32_t handler) const {
    return arena.at<spile_counters>(bundle.bpf.arena.counters + handler * sizeof(spile_counters));
  }

  // Small differences are the error of measuring, and would let handlers see time go backward.
  void follow_wall_clock() const {
    constexpr std::int64_t step_ns = 1'000'000;
    const auto is_off = [&](std::int64_t offset) {
      return std::abs(offset - static_cast<std::int64_t>(arena.header().wall_clock_offset)) > step_ns;
    };
    if (!is_off(wall_clock_offset())) return;
    // A delay between the two readings only ever lowers the result.
    const std::int64_t best = std::max({wall_clock_offset(), wall_clock_offset(), wall_clock_offset()});
    if (is_off(best)) shared(arena.header().wall_clock_offset) = best;
  }

  const abi::Bundle& bundle;
  BackEnd& back_end;
  Arena arena;
  SharedGlobals globals;
  Records records;
};

KernelSide::KernelSide(const abi::Bundle& bundle, BackEnd& back_end, const KernelSettings& settings)
    : parts_(std::make_unique<Parts>(bundle, back_end)) {
  back_end.start(parts_->arena, ring_size(bundle, settings.ring_bytes));
  const ir::Program& program = bundle.program;
  spile_header& header = parts_->arena.header();
  header.faults_left = program.limits.suppress_handler_errors ? INT64_MAX : program.limits.max_errors;
  header.online_cpus = sysconf(_SC_NPROCESSORS_ONLN);
  header.timezone_offset = settings.timezone_offset;
  header.staprun_pid = static_cast<std::uint64_t>(context(ir::Context::pid_tgid)) >> 32;
  parts_->follow_wall_clock();
  for (std::size_t index = 0; index < program.addresses.size(); ++index) {
    parts_->arena.at<spile_word>(bundle.bpf.arena.addresses + index * abi::word_size) =
        settings.relocate(program.addresses[index]);
  }
}

KernelSide::~KernelSide() = default;

Arena& KernelSide::arena() { return parts_->arena; }

void KernelSide::set_target(std::int64_t pid) { shared(parts_->arena.header().target_pid) = pid; }

void KernelSide::upload(GlobalExchange& globals) { parts_->globals.upload(globals); }

void KernelSide::download(GlobalExchange& globals) {
  parts_->globals.download(globals);
  parts_->back_end.add_counted_hits(globals, std::nullopt);
}

void KernelSide::collect(std::uint64_t banks, GlobalExchange& globals) {
  parts_->globals.collect(banks, globals);
  parts_->back_end.add_counted_hits(globals, banks);
}

void KernelSide::enable() {
  parts_->back_end.before_enabling_handlers();
  // A handler that claims no slot has no barrier between this flag and the globals that it reads.
  if (Arch::of_this_machine().reorders_memory) syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL, 0, 0);
  shared(parts_->arena.header().enabled) = 1;
}

void KernelSide::disable() {
  shared(parts_->arena.header().enabled) = 0;
  parts_->back_end.after_disabling_handlers();
  parts_->arena.wait_for_handlers();
}

std::string KernelSide::trigger(std::uint32_t site, const std::string& value) {
  const abi::Bundle& bundle = parts_->bundle;
  const std::vector<ir::Global>& globals = bundle.program.globals;
  const auto file_value = std::find_if(globals.begin(), globals.end(), abi::is_file_value);
  const spile_word text =
      file_value == globals.end() ? 0 : bundle.bpf.arena.globals.at(file_value - globals.begin());
  const std::uint32_t handler = bundle.sites.at(site).handler;
  for (int attempt = 0; attempt < trigger_attempts; ++attempt) {
    if (text != 0)
      parts_->arena.write(text, abi::padded(value.substr(
                                    0, std::min(value.find('\0'), std::size_t{file_value->max_length}))));
    if (parts_->back_end.run_triggered({site, handler, text})) return parts_->arena.string_at(text);
    usleep(trigger_pause_us);
  }
  ++shared(parts_->counters(handler).skipped_for_lock);
  return {};
}

int KernelSide::poll_fd() const { return parts_->back_end.ring_descriptor(); }

void KernelSide::tend() {
  parts_->arena.keep_reserve();
  parts_->follow_wall_clock();
}

std::size_t KernelSide::drain(RecordSink& sink) {
  // Formatting a full ring takes long enough for arrays to outgrow their reserve.
  constexpr std::size_t records_between_tending = 1024;
  std::size_t received = 0;
  tend();
  return parts_->back_end.drain_ring([&](std::string_view record) {
    if (++received % records_between_tending == 0) parts_->arena.keep_reserve();
    parts_->records.receive(record, sink);
  });
}

bool KernelSide::exit_requested() const {
  spile_header& header = parts_->arena.header();
  return shared(header.exit_requested) != 0 || static_cast<std::int64_t>(shared(header.faults_left)) < 0;
}

std::vector<HandlerCounts> KernelSide::counts() const {
  std::vector<HandlerCounts> all;
  const std::vector<std::uint64_t> reentries = parts_->back_end.reentries();
  for (std::uint32_t handler = 0; handler < parts_->bundle.handlers.size(); ++handler) {
    spile_counters& counters = parts_->counters(handler);
    all.push_back({shared(counters.triggered_runs), shared(counters.skipped_for_lock),
                   shared(counters.skipped_for_depth), reentries[handler], shared(counters.lost_outputs),
                   shared(counters.faults)});
  }
  return all;
}

bool KernelSide::read_memory(std::uint64_t address, std::span<std::byte> into) {
  for (std::size_t done = 0; done < into.size(); done += SPILE_EXCHANGE_SIZE) {
    const std::size_t size = std::min<std::size_t>(into.size() - done, SPILE_EXCHANGE_SIZE);
    if (!parts_->back_end.serve({SPILE_READ_MEMORY, address + done, size})) return false;
    std::memcpy(&into[done], parts_->arena.header().exchange, size);
  }
  return true;
}

std::optional<std::string> KernelSide::read_string(std::uint64_t address, std::size_t most_bytes) {
  std::string text;
  while (text.size() < most_bytes) {
    // Never across a boundary that may be a page's.
    const std::uint64_t next = address + text.size();
    std::string piece(std::min(most_bytes - text.size(), SPILE_EXCHANGE_SIZE - next % SPILE_EXCHANGE_SIZE),
                      '\0');
    if (!read_memory(next, std::as_writable_bytes(std::span(piece)))) return std::nullopt;
    text += piece.substr(0, piece.find('\0'));
    if (piece.find('\0') != std::string::npos) break;
  }
  return text;
}

std::int64_t KernelSide::context(ir::Context which) {
  parts_->back_end.serve({which == ir::Context::task ? SPILE_READ_TASK : SPILE_READ_PID_TGID});
  return static_cast<std::int64_t>(parts_->arena.header().exchange[0]);
}

}  // namespace spile::host
