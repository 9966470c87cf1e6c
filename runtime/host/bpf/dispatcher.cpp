#include "runtime/host/bpf/dispatcher.hpp"

#include <bpf/bpf.h>

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <unordered_map>

#include "platform/arch/arch.hpp"
#include "runtime/host/bpf/assembler.hpp"

namespace spile::host {
namespace {

using enum Assembler::Register;

struct Route {
  std::uint32_t site;
  std::uint32_t slot;  // in the array of programs; slot 0 is empty, so a zeroed route leads nowhere
};

const Arch& arch() { return Arch::of_this_machine(); }

std::int32_t first_subcall_key(std::int32_t number) {
  return 2 * Dispatcher::calls_per_convention +
         (number == arch().system_calls.ipc_number ? Dispatcher::subcalls : 0);
}

void compute_system_call_key(Assembler& code, const LoadRequest& hook, KernelTypes& types, bool on_return) {
  constexpr std::int32_t last = Dispatcher::calls_per_convention - 1;
  code.call(BPF_FUNC_get_current_task_btf);
  code.load(BPF_W, saved, result,
            types.offset_of("task_struct", "thread_info") +
                types.offset_of("thread_info", arch().system_calls.flags_member));
  code.compute(BPF_AND, saved, arch().system_calls.in_32_bit_call);
  if (hook.imitated_event) {
    code.move(first, result);
    code.call(BPF_FUNC_task_pt_regs);
    code.move(first, result);
  } else {
    code.load(BPF_DW, first, context, 0);
  }
  const Arch::SavedRegister& number = arch().saved(ir::Register::system_call_number);
  code.load(number.is_int ? BPF_W : BPF_DW, second, first, number.offset);
  code.load(BPF_W, result, first, number.offset);
  if (number.is_int) {
    code.compute(BPF_LSH, second, 32);
    code.compute(BPF_ARSH, second, 32);
  }
  code.only_if(BPF_JGT, result, last, [&] {
    code.compute(BPF_MOV, result, last);
    if (!on_return) return;
    // A return from a signal handler wipes the call's number.
    code.only_if(BPF_JEQ, second, -1, [&] {
      code.compute(BPF_MOV, result, arch().native.sigreturn_number);
      code.only_if(BPF_JNE, saved, 0, [&] { code.compute(BPF_MOV, result, arch().compat.sigreturn_number); });
    });
  });
  code.only_if(BPF_JNE, saved, 0, [&] {
    code.compute(BPF_ADD, result, Dispatcher::calls_per_convention);
    for (const std::int32_t multiplexer :
         {arch().system_calls.socketcall_number, arch().system_calls.ipc_number}) {
      if (multiplexer == Arch::no_such_call) continue;
      code.only_if(BPF_JEQ, second, multiplexer, [&] {
        code.load(BPF_W, result, first, arch().saved(arch().compat.system_call_arguments[0]).offset);
        code.compute(BPF_AND, result, Dispatcher::subcalls - 1);
        code.compute(BPF_ADD, result, first_subcall_key(multiplexer));
      });
    }
  });
}

void compute_key(Assembler& code, Dispatcher::Key key, const LoadRequest& hook, KernelTypes& types) {
  switch (key) {
    case Dispatcher::Key::probed_address:
      code.load(BPF_DW, result, context, arch().saved(ir::Register::pc).offset);
      code.compute(BPF_ADD, result, -arch().kernel.breakpoint_size);
      break;
    case Dispatcher::Key::function_address: code.call(BPF_FUNC_get_func_ip); break;
    case Dispatcher::Key::chain_name:
      code.load(BPF_DW, result, context, arch().saved(ir::Register::argument_1).offset);
      code.read_word(types.offset_in_module("nf_tables", "nft_chain", "name"));
      code.read_word(0);
      break;
    case Dispatcher::Key::system_call: compute_system_call_key(code, hook, types, false); break;
    case Dispatcher::Key::system_call_return: compute_system_call_key(code, hook, types, true); break;
  }
}

}  // namespace

Dispatcher::Dispatcher(Key key, const LoadRequest& hook, std::size_t most_keys, std::size_t most_programs,
                       KernelTypes& types)
    : routes_(key >= Key::system_call ? make_map(BPF_MAP_TYPE_ARRAY, 4, sizeof(Route), most_keys)
                                      : make_map(BPF_MAP_TYPE_HASH, 8, sizeof(Route), most_keys)),
      cell_(make_map(BPF_MAP_TYPE_PERCPU_ARRAY, 4, 4, 1)),
      programs_(make_map(BPF_MAP_TYPE_PROG_ARRAY, 4, 4, most_programs + 1)) {
  Assembler code;
  code.move(context, first);
  compute_key(code, key, hook, types);
  code.look_up(routes_.get());
  code.move(saved, result);
  code.load(BPF_W, result, saved, offsetof(Route, slot));
  code.skip_if(BPF_JNE, result, 0, 2);
  code.leave();
  code.compute(BPF_MOV, result, 0);
  code.look_up(cell_.get());
  code.load(BPF_W, first, saved, offsetof(Route, site));
  code.store(BPF_W, result, 0, first);
  code.move(first, context);
  code.load_map(second, programs_.get());
  code.load(BPF_W, third, saved, offsetof(Route, slot));
  code.call(BPF_FUNC_tail_call);
  code.leave();
  program_ = code.load_program("spile_dispatch", hook);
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
  if (call.number != arch().system_calls.socketcall_number && call.number != arch().system_calls.ipc_number)
    return range(calls_per_convention + call.number, 1);
  return range(first_subcall_key(call.number) + subcall, subcall == 0 ? subcalls : 1);
}

void Dispatcher::route(std::uint64_t key, std::uint32_t site, int program) {
  const auto [entry, is_new] = slots_.emplace(program, slots_.size() + 1);
  if (is_new)
    check(bpf_map_update_elem(programs_.get(), &entry->second, &program, BPF_ANY),
          "cannot dispatch to a handler");
  sites_.insert(site);
  const Route route{site, entry->second};
  // An array reads only the key's low half, which comes first.
  check(bpf_map_update_elem(routes_.get(), &key, &route, BPF_ANY), "cannot fill a dispatch table");
}

std::uint64_t Dispatcher::skipped() const { return program_information(program_.get()).recursion_misses; }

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
