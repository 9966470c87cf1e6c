// Names from the user and from the cluster reach kubectl only as whole words and as JSON strings.
#include "tools/stap/kubernetes.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <nlohmann/json.hpp>
#include <random>
#include <stdexcept>
#include <thread>

#include "platform/base/files.hpp"
#include "platform/base/text.hpp"

namespace spile::remote {
namespace {

using namespace std::chrono_literals;
using Json = nlohmann::json;
using Words = std::vector<std::string>;

constexpr auto patience_for_pods = 150s;  // A pod that nobody uses ends after three minutes.
constexpr const char* run_label = "spile-run";
constexpr const char* staprun_in_image = "/staprun";

// A command about Spile's own pods.
Words about_own_pods(const Words& words) {
  Words command{"kubectl"};
  if (const std::string space = environment("SPILE_NAMESPACE"); !space.empty())
    command.push_back("--namespace=" + space);
  command.insert(command.end(), words.begin(), words.end());
  return command;
}

std::string output_of(Launch launch) {
  const Descriptor output = memory_file(), messages = memory_file();
  launch.output = output.get();
  launch.errors = messages.get();
  launch.is_isolated = false;  // kubectl may ask for a password.
  if (Process(launch).wait() == 0) return read_file(path_of(output));
  const std::string text = read_file(path_of(messages));
  throw std::runtime_error("kubectl failed: " + text.substr(0, text.find_last_not_of('\n') + 1));
}

Json items_from(Words command) {
  command.emplace_back("--output=json");
  return Json::parse(output_of({.command = command})).at("items");
}

std::string text_at(const Json& object, const char* place) {
  return object.value(Json::json_pointer(place), "");
}

struct Choice {
  std::string space, kind, what;
};

Choice parse_url(const std::string& url) {
  const auto is_kind = [](std::string_view word) {
    return word == "node" || word == "nodes" || word == "pod" || word == "pods";
  };
  auto [first, rest] = cut(std::string_view(url).substr(url.find("//") + 2), '/');
  Choice choice;
  if (!is_kind(first)) {
    choice.space = first;
    std::tie(first, rest) = cut(rest, '/');
  }
  choice.kind = first;
  choice.what = rest;
  const bool is_name = !first.ends_with('s');
  // In a field selector, any other character could add a condition.
  if (!is_kind(first) ||
      (is_name &&
       (rest.empty() || rest.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789.-") != rest.npos))) {
    throw std::runtime_error(
        fmt::format("--remote takes k8s://nodes[/SELECTOR], k8s://node/NAME, "
                    "k8s://[NAMESPACE/]pods[/SELECTOR] or k8s://[NAMESPACE/]pod/NAME, not '{}'",
                    url));
  }
  return choice;
}

Json objects_of(const Choice& choice) {
  Words command{"kubectl", "get", choice.kind};
  if (!choice.space.empty()) command.push_back("--namespace=" + choice.space);
  command.push_back((choice.kind.ends_with('s') ? "--selector=" : "--field-selector=metadata.name=") +
                    choice.what);
  return items_from(command);
}

// The kubelet names a static pod's cgroup by the hash of its manifest.
CgroupChoice cgroup_of(const Json& pod, const std::optional<CgroupChoice>& wanted) {
  if (!wanted) {
    const std::string mirrored = text_at(pod, "/metadata/annotations/kubernetes.io~1config.mirror");
    return {"--container", "pod" + (mirrored.empty() ? text_at(pod, "/metadata/uid") : mirrored)};
  }
  if (wanted->option != "--container")
    throw std::runtime_error("a pod has its own cgroup, so --cgroup cannot apply");
  for (const Json& container : pod.value("/status/containerStatuses"_json_pointer, Json::array())) {
    const std::string id = text_at(container, "/containerID");
    if (text_at(container, "/name") == wanted->name) return {"--container", id.substr(id.rfind('/') + 1)};
  }
  throw std::runtime_error(
      fmt::format("the pod {} has no container '{}'", text_at(pod, "/metadata/name"), wanted->name));
}

Json manifest(const std::string& name, const std::string& run, const std::string& node) {
  const std::string image = environment("SPILE_IMAGE");
  const Json container = {
      {"name", "staprun"},
      {"image", image.empty() ? "localhost/spile:" SPILE_VERSION : image},
      // A privileged pod must not run whatever some registry has under our default name.
      {"imagePullPolicy", image.empty() ? "Never" : "IfNotPresent"},
      {"command", Json::array({staprun_in_image, "--await"})},
      {"securityContext", {{"privileged", true}}},
      {"volumeMounts",
       Json::array({{{"name", "cgroups"}, {"mountPath", "/sys/fs/cgroup"}, {"readOnly", true}}})}};
  return {{"apiVersion", "v1"},
          {"kind", "Pod"},
          {"metadata", {{"name", name}, {"labels", {{run_label, run}}}}},
          {"spec",
           {{"nodeName", node},
            {"hostPID", true},
            {"hostNetwork", true},
            {"restartPolicy", "Never"},
            {"terminationGracePeriodSeconds", 5},
            {"automountServiceAccountToken", false},
            {"enableServiceLinks", false},
            {"tolerations", Json::array({{{"operator", "Exists"}}})},
            {"volumes", Json::array({{{"name", "cgroups"}, {"hostPath", {{"path", "/sys/fs/cgroup"}}}}})},
            {"containers", Json::array({container})}}}};
}

}  // namespace

Cluster::~Cluster() {
  cleaners_cue_.reset();
  if (cleaner_) cleaner_->wait();
}

std::string Cluster::pod_name(std::size_t number) const { return fmt::format("spile-{}-{}", run_, number); }

Words Cluster::command_for(const std::string& node) {
  if (run_.empty()) run_ = fmt::format("r{:08x}", std::random_device()());
  const std::size_t number = std::ranges::find(nodes_, node) - nodes_.begin();
  if (number == nodes_.size()) nodes_.push_back(node);
  return about_own_pods({"exec", "--stdin", pod_name(number), "--", staprun_in_image, "--serve"});
}

std::vector<Destination> Cluster::destinations(const std::string& url,
                                               const std::optional<CgroupChoice>& cgroup) {
  const Choice choice = parse_url(url);
  std::vector<Destination> found;
  for (const Json& object : objects_of(choice)) {
    const std::string name = text_at(object, "/metadata/name");
    if (choice.kind.starts_with("node")) {
      // Choosing the top cgroup has `process` probes look in the node's root, and not in our pod's.
      found.push_back(
          {"k8s://node/" + name, command_for(name), cgroup.value_or(CgroupChoice{"--cgroup", "/"})});
    } else if (text_at(object, "/status/phase") == "Running" &&
               text_at(object, "/metadata/labels/spile-run").empty()) {
      found.push_back({fmt::format("k8s://{}/pod/{}", text_at(object, "/metadata/namespace"), name),
                       command_for(text_at(object, "/spec/nodeName")), cgroup_of(object, cgroup)});
    }
  }
  if (found.empty())
    throw std::runtime_error(
        fmt::format("no {} matches {}", choice.kind.starts_with("node") ? "node" : "running pod", url));
  return found;
}

// The pipe closes however this process ends, even by `kill -9`.
void Cluster::start_cleaner() {
  std::array<int, 2> ends{};
  check(pipe2(ends.data(), O_CLOEXEC), "cannot make a pipe");
  const Descriptor cue(ends[0]);
  cleaners_cue_.reset(ends[1]);
  Words command =
      about_own_pods({"delete", "pods", fmt::format("--selector={}={}", run_label, run_), "--timeout=30s"});
  command.insert(command.begin(), {"/bin/sh", "-c", R"(read -r _; exec "$@" >/dev/null)", "spile-cleanup"});
  cleaner_.emplace(
      Launch{.command = command, .input = cue.get(), .is_isolated = false, .prepare = [] { setsid(); }});
}

void Cluster::start_pods() {
  if (nodes_.empty()) return;
  // These are left only if a machine that ran stap has died.
  output_of(
      {.command = about_own_pods({"delete", "pods", "--wait=false", std::string("--selector=") + run_label,
                                  "--field-selector=status.phase=Succeeded"})});
  Json pods = {{"apiVersion", "v1"}, {"kind", "List"}};
  for (std::size_t number = 0; number < nodes_.size(); ++number)
    pods["items"].push_back(manifest(pod_name(number), run_, nodes_[number]));
  const Descriptor file = memory_file(pods.dump());
  start_cleaner();
  // While kubectl holds the pipe, the cleaner waits, and so cannot miss a pod that is being made.
  output_of({.command = about_own_pods({"create", "--validate=false", "--filename=" + path_of(file)}),
             .inherited = {file.get(), cleaners_cue_.get()}});
  await_pods();
}

void Cluster::await_pods() const {
  const auto deadline = std::chrono::steady_clock::now() + patience_for_pods;
  for (;; std::this_thread::sleep_for(500ms)) {
    bool all_run = true;
    for (const Json& pod :
         items_from(about_own_pods({"get", "pods", fmt::format("--selector={}={}", run_label, run_)}))) {
      const std::string phase = text_at(pod, "/status/phase");
      if (phase == "Running") continue;
      all_run = false;
      const std::string reason = text_at(pod, "/status/containerStatuses/0/state/waiting/reason");
      const bool lacks_image = contains(reason, "Image");
      if (!lacks_image && phase == "Pending" && std::chrono::steady_clock::now() < deadline) continue;
      throw std::runtime_error(fmt::format(
          "Spile's pod did not start on the node {}: {}{}", text_at(pod, "/spec/nodeName"),
          reason.empty() ? phase : reason,
          lacks_image ? "; make its image with stap-image, push it, and name it in SPILE_IMAGE" : ""));
    }
    if (all_run) return;
  }
}

}  // namespace spile::remote
