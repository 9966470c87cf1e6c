#include "runtime/host/kernel/records.hpp"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include <cstring>
#include <stdexcept>

#include "platform/bundle/storage.hpp"
#include "runtime/host/kernel/arena.hpp"

namespace spile::host {
namespace {

std::string_view take_bytes(std::string_view& bytes, std::size_t size) {
  if (size > bytes.size()) throw std::runtime_error("a record from the kernel is cut short");
  const std::string_view taken = bytes.substr(0, size);
  bytes.remove_prefix(size);
  return taken;
}

std::uint64_t take_word(std::string_view& bytes) {
  std::uint64_t word = 0;
  std::memcpy(&word, take_bytes(bytes, sizeof word).data(), sizeof word);
  return word;
}

std::string_view take_string(std::string_view& bytes) {
  const std::size_t length = std::min(bytes.find('\0'), bytes.size());
  return take_bytes(bytes, abi::padded_size(length)).substr(0, length);
}

}  // namespace

Records::Records(const abi::Bundle& bundle, std::size_t ring_bytes, ModuleChannel* module)
    : program_(bundle.program), ring_bytes_(ring_bytes), module_(module), ring_(nullptr, ring_buffer__free) {
  if (module) {
    module->open_ring(ring_bytes);
    return;
  }
  map_.reset(check_bpf(bpf_map_create(BPF_MAP_TYPE_RINGBUF, "spile_ring", 0, 0, ring_bytes, nullptr),
                       "cannot allocate the output buffer"));
  ring_.reset(ring_buffer__new(map_.get(), on_record, this, nullptr));
  if (!ring_) throw_errno("cannot map the output buffer");
}

std::size_t Records::drain(RecordSink& sink) {
  sink_ = &sink;
  if (module_) return module_->drain_ring([this](std::string_view record) { receive(record); });
  records_ = bytes_ = 0;
  ring_buffer__consume(ring_.get());
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  return records_;
}

// A negative result stops libbpf, through which no exception may pass.
int Records::on_record(void* self, void* data, std::size_t size) {
  Records& records = *static_cast<Records*>(self);
  try {
    records.receive({static_cast<const char*>(data), size});
  } catch (...) {
    records.failure_ = std::current_exception();
    return -1;
  }
  ++records.records_;
  records.bytes_ += size + BPF_RINGBUF_HDR_SZ;
  return records.bytes_ > records.ring_bytes_ ? -1 : 0;
}

void Records::receive(std::string_view record) {
  const std::uint64_t word = take_word(record);
  if ((word & SPILE_RECORD_FLAGS) == 0) return deliver(record);
  std::string& items = unfinished_[word & ~std::uint64_t{SPILE_RECORD_FLAGS}];
  if ((word & SPILE_RECORD_CONTINUES) == 0) items.clear();
  items += record;
  if ((word & SPILE_RECORD_UNFINISHED) == 0) deliver(std::exchange(items, {}));
}

void Records::deliver(std::string_view items) {
  while (!items.empty()) {
    const std::uint64_t item = take_word(items);
    if ((item & SPILE_ITEM_FAULT) == SPILE_ITEM_FAULT) {
      deliver_fault(item >> SPILE_ITEM_SHIFT, items);
    } else {
      deliver_print(item, items);
    }
  }
}

void Records::deliver_print(std::uint64_t item, std::string_view& items) {
  const ir::Format& format = program_.formats.at(item >> SPILE_ITEM_SHIFT);
  values_.clear();
  const auto take_integer = [&] { values_.emplace_back(static_cast<std::int64_t>(take_word(items))); };
  for (const ir::FormatPiece& piece : format) {
    if (piece.conversion == 0) continue;
    if (piece.width == ir::FormatPiece::from_argument) take_integer();
    if (piece.precision == ir::FormatPiece::from_argument) take_integer();
    if (piece.conversion == 's') {
      values_.emplace_back(std::string());
    } else {
      take_integer();
    }
  }
  for (Value& value : values_) {
    if (auto* text = std::get_if<std::string>(&value)) *text = take_string(items);
  }
  sink_->print(static_cast<ir::Stream>(item & SPILE_ITEM_FAULT), format, values_);
}

void Records::deliver_fault(std::uint32_t handler, std::string_view& items) {
  const std::uint64_t fault = take_word(items);
  const auto value = static_cast<std::int64_t>(take_word(items));
  const std::string_view raised = take_string(items);
  const auto kind = static_cast<ir::Fault>(fault & 0xff);
  sink_->fault(handler, fault >> 8,
               kind == ir::Fault::raised ? std::string(raised) : ir::fault_message(kind, value));
}

}  // namespace spile::host
