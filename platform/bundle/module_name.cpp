#include "platform/bundle/module_name.hpp"

#include "platform/bundle/module.h"

namespace spile::abi {
namespace {

constexpr std::string_view placeholder(SPILE_MODULE_NAME, sizeof SPILE_MODULE_NAME);  // with its NUL

}  // namespace

std::string module_name(std::string_view name) { return std::string(name.substr(0, placeholder.size() - 1)); }

bool is_signed_module(std::string_view code) { return code.ends_with("~Module signature appended~\n"); }

std::string with_module_name(std::string code, std::string_view name) {
  std::string padded = module_name(name);
  padded.resize(placeholder.size());
  for (std::size_t at = 0; (at = code.find(placeholder, at)) != std::string::npos; at += padded.size())
    code.replace(at, padded.size(), padded);
  return code;
}

}  // namespace spile::abi
