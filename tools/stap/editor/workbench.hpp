// Asks the compiler about a script that is being edited. It keeps the debug information open between
// questions, and never runs anything.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "compiler/driver/environment.hpp"

namespace spile::editor {

struct Finding {
  enum class Severity : std::uint8_t {
    error = 1,
    warning = 2,
    information = 3
  };  // as the protocol numbers them
  Severity severity = Severity::error;
  std::uint32_t line = 0, column = 0;  // from 0, the column in bytes
  std::string id, message;
};

class Workbench {
 public:
  Workbench(driver::Options options, std::string release);

  [[nodiscard]] const driver::LibraryFiles& files() const { return files_; }
  // Forgets the programs that it has read, which may have been rebuilt.
  void reopen();

  std::vector<Finding> check(const std::string& text, bool is_library);
  // What `stap -l` prints for these probe points.
  std::vector<std::string> points(const std::string& pattern);
  // The variables that all of these probe points have, each as "NAME:TYPE".
  std::vector<std::string> variables(const std::string& points);
  // The members of what `expression` points to, there.
  std::vector<std::string> members(const std::string& points, const std::string& expression);

 private:
  struct Attempt;
  std::vector<std::string> list(const std::string& points, bool with_variables);

  driver::Options options_;
  std::string release_;
  driver::LibraryFiles files_;
  std::unique_ptr<debuginfo::Catalog> catalog_;
};

}  // namespace spile::editor
