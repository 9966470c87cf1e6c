// The lexer, preprocessor and parser: any text gives messages that can be shown, or a tree that prints as
// a script with the same tree.
#include <cstddef>
#include <cstdint>
#include <string>

#include "testsuite/fuzz/require.hpp"
#include "testsuite/unit/syntax/parsed.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace spile::syntax;
  const std::string text(reinterpret_cast<const char*>(data), size);
  scan_top_level_names(text);

  Environment environment = test_environment();
  environment.guru = true;
  const Parsed parsed(text, environment);
  const std::string messages = parsed.messages();
  spile::fuzz::require(messages.find('\x1b') == std::string::npos, "a message holds a terminal's escape");
  if (parsed.diagnostics.failed()) return 0;

  const std::string printed = to_text(parsed.script);
  const Parsed again(printed, environment);
  if (printed.empty() || again.ids().find("too-deep") != std::string::npos) return 0;
  spile::fuzz::require(!again.diagnostics.failed() && to_text(again.script) == printed,
                       "this does not parse back:\n" + printed + again.messages());
  return 0;
}
