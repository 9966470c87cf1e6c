#include "runtime/host/kernel/records.hpp"

#include <cstring>
#include <stdexcept>
#include <utility>

#include "platform/bundle/storage.hpp"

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

void deliver_fault(std::uint32_t handler, std::string_view& items, RecordSink& sink) {
  const std::uint64_t fault = take_word(items);
  const auto value = static_cast<std::int64_t>(take_word(items));
  const std::string_view raised = take_string(items);
  const auto kind = static_cast<ir::Fault>(fault);
  sink.fault(handler, kind, fault >> SPILE_FAULT_POSITION_SHIFT,
             kind == ir::Fault::raised ? std::string(raised) : ir::fault_message(kind, value));
}

}  // namespace

void Records::receive(std::string_view record, RecordSink& sink) {
  const std::uint64_t word = take_word(record);
  if (word == SPILE_RECORD_OF_ONE_ITEM) {
    const std::uint64_t item = take_word(record);
    return deliver_print(item, record, sink);
  }
  if ((word & SPILE_RECORD_FLAGS) == 0) return deliver(record, sink);
  std::string& items = unfinished_[word & ~std::uint64_t{SPILE_RECORD_FLAGS}];
  if ((word & SPILE_RECORD_CONTINUES) == 0) items.clear();
  items += record;
  if ((word & SPILE_RECORD_UNFINISHED) == 0) deliver(std::exchange(items, {}), sink);
}

void Records::deliver(std::string_view items, RecordSink& sink) {
  while (!items.empty()) {
    const std::uint64_t item = take_word(items);
    if ((item & SPILE_ITEM_FAULT) == SPILE_ITEM_FAULT) {
      deliver_fault(item >> SPILE_ITEM_SHIFT, items, sink);
    } else {
      deliver_print(item, items, sink);
    }
  }
}

void Records::deliver_print(std::uint64_t item, std::string_view& items, RecordSink& sink) {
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
  sink.print(static_cast<ir::Stream>(item & SPILE_ITEM_FAULT), format, values_);
}

}  // namespace spile::host
