// Kubernetes as a way to reach hosts: a short-lived pod on each node, through the user's kubectl.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/stap/link.hpp"

namespace spile::remote {

inline bool is_kubernetes_url(const std::string& url) { return url.starts_with("k8s://"); }

// Its pods go with this object, or with this process. Failures are thrown as std::runtime_error.
class Cluster {
 public:
  Cluster() = default;
  Cluster(const Cluster&) = delete;
  Cluster& operator=(const Cluster&) = delete;
  ~Cluster();

  // One for each node or pod that the URL names. They can be reached after start_pods().
  std::vector<Destination> destinations(const std::string& url, const std::optional<CgroupChoice>& cgroup);
  void start_pods();

 private:
  std::vector<std::string> command_for(const std::string& node);
  void start_cleaner();
  void await_pods() const;
  [[nodiscard]] std::string pod_name(std::size_t number) const;

  std::string run_;  // tells this run's pods from all others
  std::vector<std::string> nodes_;
  Descriptor cleaners_cue_;
  std::optional<Process> cleaner_;
};

}  // namespace spile::remote
