// Completion, hover and definitions, apart from the protocol that asks for them. Offsets are in bytes.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/stap/editor/outline.hpp"
#include "tools/stap/editor/workbench.hpp"

namespace spile::editor {

struct Choice {
  // As the protocol numbers them.
  enum class Kind : std::uint8_t {
    function = 3,
    member = 5,
    variable = 6,
    keyword = 14,
    probe = 23,
    macro = 24
  };
  Kind kind = Kind::keyword;
  std::string text, detail, documentation;
};

struct Completion {
  std::size_t typed = 0;  // how many bytes before the cursor each choice replaces
  std::vector<Choice> choices;
  bool is_partial = false;  // so the editor must ask again as more is typed
};

class Assistant {
 public:
  explicit Assistant(Workbench& workbench);

  Completion complete(const std::string& text, std::size_t offset);
  // Its path is empty if it is in `text` itself.
  [[nodiscard]] std::optional<Definition> definition(const std::string& text, std::size_t offset) const;
  // Markdown, or nothing.
  std::string explain(const std::string& text, std::size_t offset);

 private:
  [[nodiscard]] std::vector<Definition> visible_from(const std::string& text) const;
  Completion complete_point(const std::string& text, const std::string& point);
  Completion complete_argument(const std::string& point);
  Completion complete_name(const std::string& text, const std::string& word, const Surroundings& around);

  Workbench& workbench_;
  std::vector<Definition> library_;
};

}  // namespace spile::editor
