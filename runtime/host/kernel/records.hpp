// The ring buffer through which kernel handlers send their output and faults.
#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "platform/base/descriptor.hpp"
#include "runtime/host/kernel/kernel_side.hpp"

struct ring_buffer;

namespace spile::host {

class Records {
 public:
  // `module` is null for BPF.
  Records(const abi::Bundle& bundle, std::size_t ring_bytes, ModuleChannel* module);

  [[nodiscard]] int fd() const { return module_ ? module_->fd() : map_.get(); }
  // Gives the number of records. It stops after one ring's worth, so that handlers cannot keep it busy.
  std::size_t drain(RecordSink& sink);

 private:
  static int on_record(void* self, void* data, std::size_t size);
  void receive(std::string_view record);
  void deliver(std::string_view items);
  void deliver_print(std::uint64_t item, std::string_view& items);
  void deliver_fault(std::uint32_t handler, std::string_view& items);

  const ir::Program& program_;
  std::size_t ring_bytes_;
  ModuleChannel* module_;
  Descriptor map_;
  std::unique_ptr<ring_buffer, void (*)(ring_buffer*)> ring_;
  std::unordered_map<std::uint64_t, std::string> unfinished_;  // by slot
  std::vector<Value> values_;

  // Of the present drain().
  RecordSink* sink_ = nullptr;
  std::size_t records_ = 0, bytes_ = 0;
  std::exception_ptr failure_;
};

}  // namespace spile::host
