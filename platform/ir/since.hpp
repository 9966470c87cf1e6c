// Lets a structure that bundles store grow. docs/bundle.md gives the rules.
#pragma once

namespace spile {

// As a member, it says that the fields after it exist since this version of the bundle format. In an older
// bundle they keep their default values.
template <unsigned Version>
struct Since {
  static constexpr unsigned first_version = Version;
  bool operator==(const Since&) const = default;
};

}  // namespace spile
