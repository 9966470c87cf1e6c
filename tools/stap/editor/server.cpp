#include "tools/stap/editor/server.hpp"

#include <fmt/core.h>
#include <poll.h>

#include <nlohmann/json.hpp>
#include <set>

#include "compiler/driver/resources.hpp"
#include "compiler/syntax/characters.hpp"
#include "platform/base/files.hpp"
#include "platform/base/text.hpp"
#include "runtime/host/remote/protocol.hpp"
#include "tools/stap/editor/assistant.hpp"

namespace spile::editor {
namespace {

using Json = nlohmann::json;

enum ErrorCode : int {
  parse_error = -32700,
  method_not_found = -32601,
  invalid_parameters = -32602,
  request_failed = -32803
};
constexpr int whole_documents = 1;  // how the editor sends changes

struct EditorLeft {};

// The protocol counts columns in UTF-16 units.
std::size_t units_of(unsigned char byte) { return (byte & 0xc0) == 0x80 ? 0 : byte >= 0xf0 ? 2 : 1; }

std::size_t start_of_line(const std::string& text, std::size_t line) {
  std::size_t offset = 0;
  for (; line > 0 && offset < text.size(); ++offset) line -= text[offset] == '\n' ? 1 : 0;
  return offset;
}

std::size_t to_offset(const std::string& text, const Json& position) {
  std::size_t offset = start_of_line(text, position.at("line"));
  for (std::size_t left = position.at("character"); offset < text.size() && text[offset] != '\n'; ++offset) {
    if (units_of(text[offset]) > left) break;
    left -= units_of(text[offset]);
  }
  return offset;
}

Json to_range(const std::string& text, std::size_t from, std::size_t to) {
  const auto position = [&](std::size_t offset) {
    std::size_t line = 0, character = 0;
    for (const char byte : std::string_view(text).substr(0, offset)) {
      character = byte == '\n' ? 0 : character + units_of(byte);
      line += byte == '\n' ? 1 : 0;
    }
    return Json{{"line", line}, {"character", character}};
  };
  return {{"start", position(from)}, {"end", position(to)}};
}

Json range_of_word(const std::string& text, std::size_t line, std::size_t column) {
  const std::size_t start = start_of_line(text, line) + column;
  std::size_t end = start + 1;
  while (end < text.size() && syntax::is_name_character(text[end])) ++end;
  return to_range(text, start, end);
}

std::string uri_of(const std::string& path) {
  std::string uri = "file://";
  for (const unsigned char byte : path)
    uri += std::isalnum(byte) != 0 || contains("/._-", {reinterpret_cast<const char*>(&byte), 1})
               ? std::string(1, static_cast<char>(byte))
               : fmt::format("%{:02X}", byte);
  return uri;
}

void send(Json message) {
  message["jsonrpc"] = "2.0";
  const std::string body = message.dump(-1, ' ', false, Json::error_handler_t::replace);
  if (write_fully(STDOUT_FILENO, fmt::format("Content-Length: {}\r\n\r\n{}", body.size(), body)) != 0)
    throw EditorLeft{};
}

std::size_t read_input(char* buffer, std::size_t size) {
  const ssize_t count = TEMP_FAILURE_RETRY(read(STDIN_FILENO, buffer, size));
  if (count <= 0) throw EditorLeft{};
  return count;
}

std::string receive() {
  remote::FieldReader input(read_input);
  std::size_t length = 0;
  for (std::string line = input.line(); line.size() > 1; line = input.line()) {
    const auto [name, value] = cut(line, ':');
    if (strcasecmp(std::string(name).c_str(), "Content-Length") == 0)
      length = std::strtoull(value.data(), nullptr, 10);
  }
  if (length > 2 * source::most_file_bytes)
    throw std::runtime_error("the editor sent a message of over 128 MiB");
  std::string body(length, '\0');
  for (std::size_t done = 0; done < length;) done += read_input(body.data() + done, length - done);
  return body;
}

class Server {
 public:
  Server(const driver::Options& options, const std::string& release)
      : workbench_(options, release), assistant_(workbench_) {}

  int run() {
    try {
      for (;;) {
        handle(Json::parse(receive(), nullptr, false));
        // While someone types quickly, only the last text is worth checking.
        if (pollfd input{STDIN_FILENO, POLLIN}; poll(&input, 1, 0) == 0) publish_findings();
      }
    } catch (const EditorLeft&) {
      return was_shut_down_ ? 0 : 1;
    }
  }

 private:
  void handle(const Json& message) {
    const auto refuse = [&](ErrorCode code, const char* text) {
      if (message.contains("id") || code == parse_error)
        send({{"id", code == parse_error ? Json() : message["id"]},
              {"error", {{"code", code}, {"message", text}}}});
    };
    if (!message.is_object()) return refuse(parse_error, "that is no JSON object");
    try {
      const std::string method = message.value("method", "");
      const Json parameters = message.value("params", Json::object());
      if (!message.contains("id")) return take_notice(method, parameters);
      if (method.empty()) return;
      publish_findings();
      const std::optional<Json> result = answer(method, parameters);
      result ? send({{"id", message["id"]}, {"result", *result}})
             : refuse(method_not_found, "unknown method");
    } catch (const Json::exception& error) {
      refuse(invalid_parameters, error.what());
    } catch (const std::runtime_error& error) {
      refuse(request_failed, error.what());
    }
  }

  void take_notice(const std::string& method, const Json& parameters) {
    if (method == "exit") throw EditorLeft{};
    if (!method.starts_with("textDocument/did")) return;
    const std::string uri = parameters.at("textDocument").at("uri");
    if (method.ends_with("Open")) documents_[uri] = parameters["textDocument"].at("text");
    if (method.ends_with("Close")) documents_.erase(uri);
    if (method.ends_with("Save")) workbench_.reopen();
    for (const Json& change : parameters.value("contentChanges", Json::array()))
      documents_[uri] = change.at("text");
    unchecked_.insert(uri);
  }

  void publish_findings() {
    for (const std::string& uri : std::exchange(unchecked_, {})) {
      Json list = Json::array();
      if (const auto document = documents_.find(uri); document != documents_.end()) {
        const std::string& text = document->second;
        for (const Finding& each : workbench_.check(text, uri.ends_with(".stpm") || text.empty())) {
          list.push_back({{"range", range_of_word(text, each.line, each.column)},
                          {"severity", each.severity},
                          {"code", each.id},
                          {"source", "stap"},
                          {"message", each.message}});
        }
      }
      send(
          {{"method", "textDocument/publishDiagnostics"}, {"params", {{"uri", uri}, {"diagnostics", list}}}});
    }
  }

  std::optional<Json> answer(const std::string& method, const Json& parameters) {
    if (method == "initialize") {
      return Json{{"serverInfo", {{"name", "Spile"}, {"version", SPILE_VERSION}}},
                  {"capabilities",
                   {{"textDocumentSync", {{"openClose", true}, {"change", whole_documents}, {"save", true}}},
                    {"completionProvider", {{"triggerCharacters", {".", "\"", "$", "@", ">"}}}},
                    {"hoverProvider", true},
                    {"definitionProvider", true}}}};
    }
    was_shut_down_ |= method == "shutdown";
    if (method == "shutdown") return Json();
    if (method != "textDocument/completion" && method != "textDocument/hover" &&
        method != "textDocument/definition")
      return std::nullopt;
    const std::string uri = parameters.at("textDocument").at("uri");
    if (!documents_.contains(uri)) throw std::runtime_error("that document is not open");
    const std::string& text = documents_[uri];
    const std::size_t offset = to_offset(text, parameters.at("position"));
    if (method.ends_with("completion")) return completion(text, offset);
    if (method.ends_with("hover")) {
      const std::string explanation = assistant_.explain(text, offset);
      return explanation.empty() ? Json()
                                 : Json{{"contents", {{"kind", "markdown"}, {"value", explanation}}}};
    }
    const std::optional<Definition> found = assistant_.definition(text, offset);
    if (!found || (!found->path.empty() && !file_exists(found->path))) return Json();
    return Json{{"uri", found->path.empty() ? uri : uri_of(found->path)},
                {"range", range_of_word(found->path.empty() ? text : read_file(found->path), found->line,
                                        found->column)}};
  }

  Json completion(const std::string& text, std::size_t offset) {
    const Completion found = assistant_.complete(text, offset);
    const Json range = to_range(text, offset - found.typed, offset);
    Json items = Json::array();
    for (const Choice& choice : found.choices) {
      items.push_back({{"label", choice.text},
                       {"kind", choice.kind},
                       {"detail", choice.detail},
                       {"documentation", choice.documentation},
                       {"textEdit", {{"range", range}, {"newText", choice.text}}}});
    }
    return {{"isIncomplete", found.is_partial}, {"items", std::move(items)}};
  }

  driver::LargeStack stack_;
  Workbench workbench_;
  Assistant assistant_;
  std::map<std::string, std::string> documents_;  // by URI
  std::set<std::string> unchecked_;
  bool was_shut_down_ = false;
};

}  // namespace

int serve(const driver::Options& options, const std::string& release) {
  return Server(options, release).run();
}

}  // namespace spile::editor
