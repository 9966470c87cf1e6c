// Guesses what a misspelt name was meant to be.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "compiler/source/diagnostics.hpp"

namespace spile::source {

// The fewest insertions, deletions, replacements and swaps of neighbours that turn one into the other.
std::size_t edit_distance(std::string_view from, std::string_view to);

// The candidates that are near enough to be worth offering, nearest first.
std::vector<std::string> similar_names(std::string_view name, const std::vector<std::string>& candidates,
                                       std::size_t most = 3);

// One note, "did you mean 'a' or 'b'?", or none when nothing is near.
std::vector<Note> did_you_mean(std::string_view name, const std::vector<std::string>& candidates);

}  // namespace spile::source
