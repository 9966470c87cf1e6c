// One attachment that serves many sites. Its program looks the event up, leaves the site's index in a per-CPU
// cell, and tail-calls the handler. Only for hooks that cannot nest on one CPU.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <vector>

#include "platform/base/descriptor.hpp"
#include "runtime/host/attach/running_kernel.hpp"
#include "runtime/host/bpf/programs.hpp"

namespace spile::host {

class Dispatcher {
 public:
  enum class Key : std::uint8_t {
    probed_address,    // of a kprobe
    function_address,  // of a kretprobe
    chain_name,        // at nft_do_chain, its first 8 bytes
    system_call,       // see system_call_keys()
    system_call_return,
  };
  static constexpr std::uint32_t calls_per_convention = 512;  // the last stands for all unknown numbers
  static constexpr std::uint32_t subcalls = 32;               // of socketcall(2), and of ipc(2)
  static constexpr std::uint32_t system_call_key_count = 2 * (calls_per_convention + subcalls);
  // The keys under which a call arrives. With `subcall` 0, a call that multiplexes has those of all its
  // subcalls.
  static std::vector<std::uint64_t> system_call_keys(const abi::SystemCallEvent& call, std::uint32_t subcall);

  // `hook` gives the type of the program and what it attaches to, which the handlers' programs must share.
  Dispatcher(Key key, const LoadRequest& hook, std::size_t most_keys, std::size_t most_programs,
             KernelTypes& types);

  [[nodiscard]] int program() const { return program_.get(); }
  [[nodiscard]] int site_cell() const { return cell_.get(); }
  void route(std::uint64_t key, std::uint32_t site, int program);
  [[nodiscard]] const std::set<std::uint32_t>& sites() const { return sites_; }
  // Events that the kernel dropped because the program was already running on that CPU.
  [[nodiscard]] std::uint64_t skipped() const;

 private:
  Descriptor routes_, cell_, programs_, program_;
  std::map<int, std::uint32_t> slots_;
  std::set<std::uint32_t> sites_;
};

// Sorts items into as few layers as it takes for no two in a layer to share a key. Of two that do, the
// earlier item gets the earlier layer. Gives the items' indexes.
std::vector<std::vector<std::size_t>> layers_of(const std::vector<std::vector<std::uint64_t>>& keys_by_item);

}  // namespace spile::host
