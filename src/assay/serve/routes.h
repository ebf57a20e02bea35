#pragma once

#include "assay/net/server.h"
#include "assay/serve/served_model.h"

namespace assay::serve {

// The paths of the Open Inference Protocol, with Triton's configuration and statistics, and /metrics.
class Routes {
 public:
  // An empty token lets everybody in.
  Routes(std::list<ServedModel>& models, Shadow& shadow, std::string token)
      : models_(models), shadow_(shadow), token_(std::move(token)) {}

  // These three are the callbacks of a net::Service.
  void answer(net::Request request, const net::Respond& respond);
  [[nodiscard]] std::optional<net::Response> precheck(const net::Request& request) const;
  void finish(net::Response& response);

 private:
  [[nodiscard]] net::Response about_server(const net::Request& request) const;

  std::list<ServedModel>& models_;
  Shadow& shadow_;
  std::string token_;
  mutable std::mutex mutex_;
  std::map<unsigned, uint64_t> errors_;
};

}  // namespace assay::serve
