#include "runtime/host/session/json_records.hpp"

#include <sys/utsname.h>

#include <chrono>
#include <nlohmann/json.hpp>

#include "runtime/host/interpreter/format.hpp"

namespace spile::host {
namespace {

using Json = nlohmann::ordered_json;

constexpr int format_version = 1;
constexpr std::int64_t zero_bucket = 64;  // of a logarithmic histogram

Json to_json(std::span<const Value> values) {
  Json list = Json::array();
  for (const Value& value : values) std::visit([&](const auto& each) { list.push_back(each); }, value);
  return list;
}

std::string line_of(const Json& record) {
  return record.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

std::int64_t now_ns() {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

struct HistogramShape {
  bool is_linear = false;
  std::int64_t low = 0, step = 0, buckets = 0;

  // The least sample that the bucket can hold. ir::Histogram describes the buckets.
  [[nodiscard]] std::int64_t least(std::int64_t index) const {
    if (index == 0) return INT64_MIN;
    if (is_linear) return static_cast<std::int64_t>(low + static_cast<std::uint64_t>(index - 1) * step);
    if (index > zero_bucket) return std::int64_t{1} << (index - zero_bucket - 1);
    return static_cast<std::int64_t>(1 - (std::uint64_t{1} << (zero_bucket - index)));
  }
  [[nodiscard]] std::int64_t most(std::int64_t index) const {
    return index == buckets - 1 ? INT64_MAX : least(index + 1) - 1;
  }
};

}  // namespace

struct JsonRecords::State {
  std::string host;
  Json probe;  // null in a bundle that was compiled without --json
  std::int64_t time_ns = 0;
  Json data;  // the fields of the global or the histogram whose text comes next, or null
  std::size_t key_count = 0;
  HistogramShape shape;
  std::string text;

  // A double holds the time to a microsecond, and jq reads every number as one.
  [[nodiscard]] Json record(const char* type, std::int64_t at_ns) const {
    const std::int64_t microseconds = at_ns / 1000;
    return {{"version", format_version},
            {"type", type},
            {"time", static_cast<double>(microseconds) / 1e6},
            {"host", host}};
  }

  std::string finish(const char* type) {
    Json whole = record(type, probe.is_null() ? now_ns() : time_ns);
    whole["probe"] = probe;
    whole["text"] = std::exchange(text, {});
    whole.update(std::exchange(data, {}));
    return line_of(whole);
  }

  std::string take_datum(std::span<const Value> values) {
    const auto number = [&](std::size_t index) { return std::get<std::int64_t>(values[index]); };
    switch (static_cast<ir::Datum>(number(0))) {
      case ir::Datum::global:
        data = {{"name", std::get<std::string>(values[1])}};
        key_count = number(2);
        break;
      case ir::Datum::histogram:
        shape = {number(2) != 0, number(3), number(4), number(5)};
        data = {{"name", std::get<std::string>(values[1])},
                {"keys", to_json(values.subspan(6))},
                {"buckets", Json::array()}};
        break;
      case ir::Datum::bucket:
        data["buckets"].push_back(
            {{"low", shape.least(number(1))}, {"high", shape.most(number(1))}, {"count", number(2)}});
        break;
      case ir::Datum::end: return finish("histogram");
      case ir::Datum::table:
      case ir::Datum::row: break;
    }
    return {};
  }

  // An aggregate is shown by its five statistics, or by nothing if it has no samples.
  std::string finish_global(std::span<const Value> values) {
    data["keys"] = to_json(values.first(key_count));
    const Json rest = to_json(values.subspan(key_count));
    if (rest.size() == 1) {
      data["value"] = rest[0];
    } else if (rest.empty()) {
      data["value"] = {{"count", 0}};
    } else {
      data["value"] = {
          {"count", rest[0]}, {"min", rest[1]}, {"max", rest[2]}, {"sum", rest[3]}, {"avg", rest[4]}};
    }
    return finish("global");
  }
};

JsonRecords::JsonRecords(const std::string& host) : state_(std::make_unique<State>()) {
  utsname names{};
  uname(&names);
  state_->host = host.empty() ? names.nodename : host;
}

JsonRecords::~JsonRecords() = default;

std::string JsonRecords::print(ir::Stream stream, const ir::Format& format, std::span<const Value> values) {
  State& state = *state_;
  if (stream == ir::Stream::data) return state.take_datum(values);
  if (stream == ir::Stream::origin) {
    state.probe = std::get<std::string>(values[0]);
    state.time_ns = std::get<std::int64_t>(values[1]);
    return {};
  }
  format_values(format, values, state.text);
  if (state.data.contains("buckets")) return {};
  if (!state.data.is_null()) return state.finish_global(values);
  state.data = {{"values", to_json(values)}};
  std::string line = state.finish("print");
  // Embedded C prints without saying where from.
  state.probe = nullptr;
  return line;
}

std::string JsonRecords::message(const char* type, std::string_view text) const {
  Json whole = state_->record(type, now_ns());
  whole["text"] = text;
  return line_of(whole);
}

std::string JsonRecords::loss(const Loss& loss, std::string_view text) const {
  Json whole = state_->record("loss", now_ns());
  whole.update(Json{{"text", text},
                    {"what", loss.what},
                    {"count", loss.count},
                    {"source", loss.source},
                    {"cause", loss.cause}});
  return line_of(whole);
}

}  // namespace spile::host
