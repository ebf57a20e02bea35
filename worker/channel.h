#pragma once

#include <chrono>
#include <stdexcept>

#include "worker/descriptor.h"
#include "worker/message.h"

namespace assay::wire {

using Clock = std::chrono::steady_clock;

// The other side is gone.
struct Closed : std::runtime_error {
  Closed() : std::runtime_error("the connection closed") {}
};

struct TimedOut : std::runtime_error {
  TimedOut() : std::runtime_error("the time limit passed") {}
};

// Maps a whole file, privately.
std::pair<std::string_view, std::shared_ptr<const void>> map_file(int fd);

// Messages over a Unix socket. Tensors' data and other large values travel in a memfd, which the receiver maps.
class Channel {
 public:
  struct Received {
    uint64_t id;
    Message message;
  };

  explicit Channel(Descriptor socket) : socket_(std::move(socket)) {}

  void send(uint64_t id, const Message& message, Clock::time_point deadline = Clock::time_point::max());
  Received receive(Clock::time_point deadline = Clock::time_point::max());

 private:
  void wait(int16_t event, Clock::time_point deadline) const;
  std::string read(size_t size, Descriptor& attached, Clock::time_point deadline);

  Descriptor socket_;
};

}  // namespace assay::wire
