// The lines of --json. docs/json.md describes them.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "platform/ir/ir.hpp"
#include "runtime/host/value.hpp"

namespace spile::host {

// Hits or output that never arrived.
struct Loss {
  const char* what;  // "hits", "output" or "host"
  std::uint64_t count;
  std::string source, cause;
};

// Each method gives the lines that are complete, which may be none.
class JsonRecords {
 public:
  // `host` is empty for this machine's own name.
  explicit JsonRecords(const std::string& host);
  ~JsonRecords();

  // For Stream::output, Stream::origin and Stream::data.
  std::string print(ir::Stream stream, const ir::Format& format, std::span<const Value> values);
  [[nodiscard]] std::string message(const char* type, std::string_view text) const;
  [[nodiscard]] std::string loss(const Loss& loss, std::string_view text) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace spile::host
