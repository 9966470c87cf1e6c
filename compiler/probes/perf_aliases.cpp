#include "compiler/probes/perf_aliases.hpp"

#include <fmt/core.h>
#include <linux/perf_event.h>

#include <cctype>
#include <cstdint>
#include <string_view>
#include <vector>

namespace spile::probes {
namespace {

struct Count {
  std::string_view name;  // follows "PERF_COUNT_"
  std::uint64_t value;
};

constexpr Count counts[] = {
#include "perf_counts.inc"
};

// The header's enumerations, each of which numbers its members from 0.
enum class Group : std::uint8_t { hardware, cache, cache_operation, cache_result, software };

struct Member {
  std::string name;  // in lower case, without the group's prefix
  std::uint64_t value;
};

std::vector<Member> members_of(Group group, std::string_view prefix) {
  std::vector<Member> members;
  int position = -1;
  for (const Count& count : counts) {
    if (count.value == 0) ++position;
    if (position != static_cast<int>(group)) continue;
    std::string name(count.name.substr(prefix.size()));
    for (char& letter : name) letter = static_cast<char>(std::tolower(letter));
    members.push_back({name, count.value});
  }
  return members;
}

std::string alias(std::string_view name, perf_type_id type, std::uint64_t config) {
  return fmt::format("probe perf.{} = perf.type({}).config({}) {{}}\n", name, static_cast<int>(type), config);
}

}  // namespace

std::string perf_alias_library() {
  std::string text;
  for (const Member& event : members_of(Group::hardware, "HW_"))
    text += alias("hw." + event.name, PERF_TYPE_HARDWARE, event.value);
  for (const Member& event : members_of(Group::software, "SW_"))
    text += alias("sw." + event.name, PERF_TYPE_SOFTWARE, event.value);

  // perf_event_open(2) packs a cache, an operation and a result into the three low bytes of `config`.
  const std::vector<Member> operations = members_of(Group::cache_operation, "HW_CACHE_OP_");
  const std::vector<Member> results = members_of(Group::cache_result, "HW_CACHE_RESULT_");
  for (const Member& cache : members_of(Group::cache, "HW_CACHE_")) {
    for (const Member& operation : operations) {
      for (const Member& result : results) {
        text += alias(fmt::format("hw_cache.{}.{}.{}", cache.name, operation.name, result.name),
                      PERF_TYPE_HW_CACHE, cache.value | operation.value << 8 | result.value << 16);
      }
    }
  }
  return text;
}

}  // namespace spile::probes
