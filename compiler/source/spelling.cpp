#include "compiler/source/spelling.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace spile::source {

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> older(to.size() + 1), previous(to.size() + 1), row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (std::size_t i = 1; i <= from.size(); ++i) {
    older.swap(previous);
    previous.swap(row);
    row[0] = i;
    for (std::size_t j = 1; j <= to.size(); ++j) {
      row[j] = std::min({previous[j] + 1, row[j - 1] + 1, previous[j - 1] + (from[i - 1] != to[j - 1])});
      const bool swapped = i > 1 && j > 1 && from[i - 1] == to[j - 2] && from[i - 2] == to[j - 1];
      if (swapped) row[j] = std::min(row[j], older[j - 2] + 1);
    }
  }
  return row.back();
}

std::vector<std::string> similar_names(std::string_view name, const std::vector<std::string>& candidates,
                                       std::size_t most) {
  const std::size_t reach = (name.size() + 2) / 3;
  std::vector<std::pair<std::size_t, std::string_view>> near;
  for (const std::string& candidate : candidates) {
    const std::size_t longer = std::max(name.size(), candidate.size());
    if (longer - std::min(name.size(), candidate.size()) > reach) continue;
    const std::size_t distance = edit_distance(name, candidate);
    if (distance > 0 && distance <= reach && distance < longer) near.emplace_back(distance, candidate);
  }
  std::sort(near.begin(), near.end());
  near.erase(std::unique(near.begin(), near.end()), near.end());
  std::vector<std::string> names;
  for (std::size_t i = 0; i < std::min(most, near.size()); ++i) names.emplace_back(near[i].second);
  return names;
}

std::vector<Note> did_you_mean(std::string_view name, const std::vector<std::string>& candidates) {
  const std::vector<std::string> names = similar_names(name, candidates);
  if (names.empty()) return {};
  std::string message = "did you mean ";
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (i > 0) message += i + 1 == names.size() ? " or " : ", ";
    message += "'" + names[i] + "'";
  }
  return {Note{{}, message + "?"}};
}

}  // namespace spile::source
