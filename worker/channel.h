#pragma once

#include <chrono>
#include <stdexcept>

#include "worker/descriptor.h"
#include "worker/message.h"

namespace assay::wire {

using Clock = std::chrono::steady_clock;

// The descriptor on which a program that assay starts, or that starts assay, is spoken to.
inline constexpr int kInheritedSocket = 3;

// The other side is gone.
struct Closed : std::runtime_error {
  Closed() : std::runtime_error("the connection closed") {}
};

struct TimedOut : std::runtime_error {
  TimedOut() : std::runtime_error("the time limit passed") {}
};

using Mapped = std::pair<std::string_view, std::shared_ptr<const void>>;

// Maps a whole file, privately.
Mapped map_file(int fd);

// Tensors' data and other large values travel apart from their message. Over a Unix socket they are in a memfd, which
// the receiver maps. Over a stream they follow the message.
class Channel {
 public:
  struct Received {
    uint64_t id;
    Message message;
  };

  explicit Channel(Descriptor socket) : in_(std::move(socket)) {}
  Channel(Descriptor stream_in, Descriptor stream_out) : in_(std::move(stream_in)), out_(std::move(stream_out)) {}

  void send(uint64_t id, const Message& message, Clock::time_point deadline = Clock::time_point::max());
  Received receive(Clock::time_point deadline = Clock::time_point::max());

 private:
  void write(std::string_view bytes, int attached, Clock::time_point deadline) const;
  void read(char* bytes, size_t size, Descriptor& attached, Clock::time_point deadline) const;
  std::string read_head(Descriptor& attached, Clock::time_point deadline);

  Descriptor in_;
  Descriptor out_;  // only of a stream
  bool has_received_ = false;
};

}  // namespace assay::wire
