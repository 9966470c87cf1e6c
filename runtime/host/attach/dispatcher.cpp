#include "runtime/host/attach/dispatcher.hpp"

#include <asm/ptrace.h>
#include <bpf/bpf.h>

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <unordered_map>

namespace spile::host {
namespace {

struct Route {
  std::uint32_t site;
  std::uint32_t slot;  // in the array of programs; slot 0 is empty, so a zeroed route leads nowhere
};

// The few instructions that a dispatcher takes. It is made at run time because it holds offsets of the
// running kernel, and staprun has no compiler.
class Code {
 public:
  enum Register : std::uint8_t { result, first, second, third, context = 6, saved, frame = 10 };

  void move(Register to, Register from) { add(BPF_ALU64 | BPF_MOV | BPF_X, to, from); }
  void compute(int operation, Register on, std::int32_t with) {
    add(BPF_ALU64 | operation | BPF_K, on, 0, 0, with);
  }
  void load(int size, Register to, Register base, std::size_t offset) {
    add(BPF_LDX | BPF_MEM | size, to, base, static_cast<int>(offset));
  }
  void store(int size, Register base, int offset, Register value) {
    add(BPF_STX | BPF_MEM | size, base, value, offset);
  }
  void skip_if(int test, Register left, std::int32_t right, int instructions) {
    add(BPF_JMP | test | BPF_K, left, 0, instructions, right);
  }
  template <typename Body>
  void only_if(int test, Register left, std::int32_t right, const Body& body) {
    const std::size_t jump = instructions_.size();
    skip_if(test == BPF_JGT ? BPF_JLE : test == BPF_JEQ ? BPF_JNE : BPF_JEQ, left, right, 0);
    body();
    instructions_[jump].off = static_cast<std::int16_t>(instructions_.size() - jump - 1);
  }
  void call(bpf_func_id helper) { add(BPF_JMP | BPF_CALL, 0, 0, 0, helper); }
  void load_map(Register to, const Descriptor& map) {
    add(BPF_LD | BPF_DW, to, BPF_PSEUDO_MAP_FD, 0, map.get());
    add(0, 0, 0);
  }
  void leave() {
    compute(BPF_MOV, result, 0);
    add(BPF_JMP | BPF_EXIT, 0, 0);
  }
  // Replaces the kernel address in `result` with the word that is `offset` bytes on, or with 0.
  void read_word(std::int32_t offset) {
    move(third, result);
    compute(BPF_ADD, third, offset);
    move(first, frame);
    compute(BPF_ADD, first, -8);
    compute(BPF_MOV, second, 8);
    call(BPF_FUNC_probe_read_kernel);
    add(BPF_LDX | BPF_MEM | BPF_DW, result, frame, -8);
  }
  // Replaces the key in `result` with a pointer to its value, or leaves the program.
  void look_up(const Descriptor& map) {
    store(BPF_DW, frame, -8, result);
    load_map(first, map);
    move(second, frame);
    compute(BPF_ADD, second, -8);
    call(BPF_FUNC_map_lookup_elem);
    skip_if(BPF_JNE, result, 0, 2);
    leave();
  }

  [[nodiscard]] const std::vector<bpf_insn>& instructions() const { return instructions_; }

 private:
  void add(int opcode, int to, int from, int offset = 0, std::int32_t constant = 0) {
    instructions_.push_back(
        {std::uint8_t(opcode), std::uint8_t(to), std::uint8_t(from), std::int16_t(offset), constant});
  }

  std::vector<bpf_insn> instructions_;
};

constexpr std::int32_t socketcall_number = 102, ipc_number = 117;         // of 32-bit programs
constexpr std::int32_t sigreturn_number = 15, sigreturn_32_number = 173;  // rt_sigreturn

constexpr std::int32_t first_subcall_key(std::int32_t number) {
  return 2 * Dispatcher::calls_per_convention + (number == ipc_number ? Dispatcher::subcalls : 0);
}

void compute_system_call_key(Code& code, KernelTypes& types, bool on_return) {
  constexpr std::int32_t in_32_bit_call = 2;  // TS_COMPAT
  constexpr std::int32_t last = Dispatcher::calls_per_convention - 1;
  code.call(BPF_FUNC_get_current_task_btf);
  code.load(BPF_W, Code::saved, Code::result,
            types.offset_of("task_struct", "thread_info") + types.offset_of("thread_info", "status"));
  code.compute(BPF_AND, Code::saved, in_32_bit_call);
  code.load(BPF_DW, Code::first, Code::context, 0);
  code.load(BPF_DW, Code::second, Code::first, offsetof(pt_regs, orig_rax));
  code.load(BPF_W, Code::result, Code::first, offsetof(pt_regs, orig_rax));
  code.only_if(BPF_JGT, Code::result, last, [&] {
    code.compute(BPF_MOV, Code::result, last);
    if (!on_return) return;
    // A return from a signal handler wipes the call's number.
    code.only_if(BPF_JEQ, Code::second, -1, [&] {
      code.compute(BPF_MOV, Code::result, sigreturn_number);
      code.only_if(BPF_JNE, Code::saved, 0,
                   [&] { code.compute(BPF_MOV, Code::result, sigreturn_32_number); });
    });
  });
  code.only_if(BPF_JNE, Code::saved, 0, [&] {
    code.compute(BPF_ADD, Code::result, Dispatcher::calls_per_convention);
    for (const std::int32_t multiplexer : {socketcall_number, ipc_number}) {
      code.only_if(BPF_JEQ, Code::second, multiplexer, [&] {
        code.load(BPF_W, Code::result, Code::first, offsetof(pt_regs, rbx));
        code.compute(BPF_AND, Code::result, Dispatcher::subcalls - 1);
        code.compute(BPF_ADD, Code::result, first_subcall_key(multiplexer));
      });
    }
  });
}

void compute_key(Code& code, Dispatcher::Key key, KernelTypes& types) {
  switch (key) {
    case Dispatcher::Key::probed_address:
      // Every kind of kprobe reports the address after its one-byte breakpoint.
      code.load(BPF_DW, Code::result, Code::context, offsetof(pt_regs, rip));
      code.compute(BPF_ADD, Code::result, -1);
      break;
    case Dispatcher::Key::function_address: code.call(BPF_FUNC_get_func_ip); break;
    case Dispatcher::Key::chain_name:
      code.load(BPF_DW, Code::result, Code::context, offsetof(pt_regs, rsi));
      code.read_word(types.offset_in_module("nf_tables", "nft_chain", "name"));
      code.read_word(0);
      break;
    case Dispatcher::Key::system_call: compute_system_call_key(code, types, false); break;
    case Dispatcher::Key::system_call_return: compute_system_call_key(code, types, true); break;
  }
}

Descriptor make_map(bpf_map_type type, std::size_t key_size, std::size_t value_size, std::size_t entries) {
  return Descriptor(check(bpf_map_create(type, "spile_dispatch", key_size, value_size, entries, nullptr),
                          "cannot make a dispatch table"));
}

}  // namespace

Dispatcher::Dispatcher(Key key, const LoadRequest& hook, std::size_t most_keys, std::size_t most_programs,
                       KernelTypes& types)
    : routes_(key >= Key::system_call ? make_map(BPF_MAP_TYPE_ARRAY, 4, sizeof(Route), most_keys)
                                      : make_map(BPF_MAP_TYPE_HASH, 8, sizeof(Route), most_keys)),
      cell_(make_map(BPF_MAP_TYPE_PERCPU_ARRAY, 4, 4, 1)),
      programs_(make_map(BPF_MAP_TYPE_PROG_ARRAY, 4, 4, most_programs + 1)) {
  Code code;
  code.move(Code::context, Code::first);
  compute_key(code, key, types);
  code.look_up(routes_);
  code.move(Code::saved, Code::result);
  code.load(BPF_W, Code::result, Code::saved, offsetof(Route, slot));
  code.skip_if(BPF_JNE, Code::result, 0, 2);
  code.leave();
  code.compute(BPF_MOV, Code::result, 0);
  code.look_up(cell_);
  code.load(BPF_W, Code::first, Code::saved, offsetof(Route, site));
  code.store(BPF_W, Code::result, 0, Code::first);
  code.move(Code::first, Code::context);
  code.load_map(Code::second, programs_);
  code.load(BPF_W, Code::third, Code::saved, offsetof(Route, slot));
  code.call(BPF_FUNC_tail_call);
  code.leave();

  bpf_prog_load_opts options{.sz = sizeof options};
  options.expected_attach_type = static_cast<bpf_attach_type>(hook.attach_type);
  options.attach_btf_id = hook.attach_btf_id;
  program_.reset(check(bpf_prog_load(static_cast<bpf_prog_type>(hook.program_type), "spile_dispatch", "GPL",
                                     code.instructions().data(), code.instructions().size(), &options),
                       "cannot load the dispatcher"));
}

std::vector<std::uint64_t> Dispatcher::system_call_keys(const abi::SystemCallEvent& call,
                                                        std::uint32_t subcall) {
  const auto range = [](std::uint32_t first, std::uint32_t count) {
    std::vector<std::uint64_t> keys(count);
    std::iota(keys.begin(), keys.end(), first);
    return keys;
  };
  const bool is_any = call.number == abi::SystemCallEvent::any;
  if (!call.is_32_bit) return is_any ? range(0, calls_per_convention) : range(call.number, 1);
  if (is_any) return range(calls_per_convention, system_call_key_count - calls_per_convention);
  if (call.number != socketcall_number && call.number != ipc_number)
    return range(calls_per_convention + call.number, 1);
  return range(first_subcall_key(call.number) + subcall, subcall == 0 ? subcalls : 1);
}

void Dispatcher::route(std::uint64_t key, std::uint32_t site, int program) {
  const auto [entry, is_new] = slots_.emplace(program, slots_.size() + 1);
  if (is_new)
    check(bpf_map_update_elem(programs_.get(), &entry->second, &program, BPF_ANY),
          "cannot dispatch to a handler");
  const Route route{site, entry->second};
  // An array reads only the key's low half, which comes first.
  check(bpf_map_update_elem(routes_.get(), &key, &route, BPF_ANY), "cannot fill a dispatch table");
}

std::uint64_t Dispatcher::skipped() const {
  bpf_prog_info info{};
  std::uint32_t size = sizeof info;
  return bpf_obj_get_info_by_fd(program_.get(), &info, &size) == 0 ? info.recursion_misses : 0;
}

std::vector<std::vector<std::size_t>> layers_of(const std::vector<std::vector<std::uint64_t>>& keys_by_item) {
  std::vector<std::vector<std::size_t>> layers;
  std::unordered_map<std::uint64_t, std::size_t> first_free;
  for (std::size_t item = 0; item < keys_by_item.size(); ++item) {
    std::size_t layer = 0;
    for (const std::uint64_t key : keys_by_item[item]) layer = std::max(layer, first_free[key]);
    for (const std::uint64_t key : keys_by_item[item]) first_free[key] = layer + 1;
    if (layer == layers.size()) layers.emplace_back();
    layers[layer].push_back(item);
  }
  return layers;
}

}  // namespace spile::host
