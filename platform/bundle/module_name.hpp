// Names a built module, so that one build serves any number of scripts that run at once.
#pragma once

#include <string>
#include <string_view>

namespace spile::abi {

// As the kernel will know it: cut to the length that it allows.
std::string module_name(std::string_view name);

// A signature covers the name, so a signed module has had one already.
bool is_signed_module(std::string_view code);
std::string with_module_name(std::string code, std::string_view name);

}  // namespace spile::abi
