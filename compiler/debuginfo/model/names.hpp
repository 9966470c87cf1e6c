// The names of C++, with their scopes.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace spile::debuginfo {

// "a::b<c::d>::e" gives "a::b<c::d>" and "e".
std::pair<std::string_view, std::string_view> split_last_scope(std::string_view name);

// A pattern names as many of the innermost scopes as it likes, and all of them if it starts with "::". Gives
// the part of `name` that it matches: "Dog::w*" gives "Dog::walk" of "zoo::Dog::walk".
std::optional<std::string> match_scopes(std::string_view pattern, std::string_view name);

// "ns::Class::method", without the parameters. Any other symbol only loses a suffix such as ".isra.0".
std::string demangled(std::string_view symbol);

// A symbol without a compiler's suffix, such as ".isra.0". Other dots stay, as in Go's "main.work".
std::string_view source_name(std::string_view symbol);

}  // namespace spile::debuginfo
