#include "worker/channel.h"

#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <system_error>

namespace assay::wire {
namespace {

constexpr uint64_t kMagic = 0x0a3179617373617f;  // "\x7f" "assay1\n"
constexpr size_t kHeadSize = 24;
constexpr uint64_t kInline = UINT64_MAX;
constexpr size_t kLargestInline = 4096;
constexpr size_t kLargestBody = size_t{1} << 30;
constexpr size_t kAlignment = 64;

[[noreturn]] void fail(const char* action) { throw std::system_error(errno, std::generic_category(), action); }

// The header of sendmsg and recvmsg, with room for one descriptor.
struct Envelope : msghdr {
  Envelope(const char* data, size_t size) : msghdr{}, bytes{const_cast<char*>(data), size} {
    msg_iov = &bytes;
    msg_iovlen = 1;
    msg_control = control.data();
    msg_controllen = control.size();
  }

  void attach(int fd) {
    cmsghdr* header = CMSG_FIRSTHDR(this);
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    header->cmsg_len = CMSG_LEN(sizeof fd);
    std::memcpy(CMSG_DATA(header), &fd, sizeof fd);
    if (fd < 0) msg_controllen = 0;
  }

  int attached() {
    const cmsghdr* header = CMSG_FIRSTHDR(this);
    int fd = -1;
    if (header != nullptr && header->cmsg_type == SCM_RIGHTS) std::memcpy(&fd, CMSG_DATA(header), sizeof fd);
    return fd;
  }

  iovec bytes;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
};

// Whether a call on the socket made progress. If not, it is tried again.
bool succeeded(ssize_t count) {
  if (count > 0) return true;
  if (count == 0 || errno == EPIPE || errno == ECONNRESET) throw Closed();
  if (errno != EINTR && errno != EAGAIN) fail("cannot use the worker's socket");
  return false;
}

}  // namespace

std::pair<std::string_view, std::shared_ptr<const void>> map_file(int fd) {
  struct stat status{};
  if (::fstat(fd, &status) != 0) fail("cannot map a file");
  const auto size = static_cast<size_t>(status.st_size);
  if (size == 0) return {};
  void* start = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, fd, 0);
  if (start == MAP_FAILED) fail("cannot map a file");
  return {{static_cast<const char*>(start), size},
          std::shared_ptr<void>(start, [size](void* at) { ::munmap(at, size); })};
}

void Channel::send(uint64_t id, const Message& message, Clock::time_point deadline) {
  Descriptor shared;
  size_t shared_size = 0;
  std::string body = pack_strings({message.kind()});
  for (const auto& [key, value] : message.fields()) {
    body += pack_strings({key});
    append_number(body, value.size());
    // A tensor's data is always shared, which aligns it.
    if (value.empty() || (key != "data" && value.size() <= kLargestInline)) {
      append_number(body, kInline);
      body += value;
      continue;
    }
    if (!shared) shared = Descriptor(::memfd_create("assay", MFD_CLOEXEC));
    if (!shared || !write_fully(shared.get(), shared_size, value)) fail("cannot share memory with the worker");
    append_number(body, shared_size);
    shared_size += (value.size() + kAlignment - 1) / kAlignment * kAlignment;
  }

  std::string frame;
  for (const uint64_t number : {kMagic, id, uint64_t{body.size()}}) append_number(frame, number);
  frame += body;
  for (size_t sent = 0; sent < frame.size();) {
    wait(POLLOUT, deadline);
    Envelope envelope(&frame[sent], frame.size() - sent);
    envelope.attach(sent == 0 ? shared.get() : -1);
    const ssize_t count = ::sendmsg(socket_.get(), &envelope, MSG_NOSIGNAL | MSG_DONTWAIT);
    if (succeeded(count)) sent += count;
  }
}

Channel::Received Channel::receive(Clock::time_point deadline) {
  Descriptor attached;
  const std::string head = read(kHeadSize, attached, deadline);
  std::string_view rest = head;
  const bool is_frame = take_number(rest) == kMagic;
  const uint64_t id = take_number(rest);
  const uint64_t size = take_number(rest);
  if (!is_frame || size > kLargestBody) throw std::runtime_error("the bytes received are not a message");

  const auto body = std::make_shared<const std::string>(read(size, attached, deadline));
  rest = *body;
  Message message{std::string(take_bytes(rest, take_number(rest)))};
  message.keep(body);
  std::string_view shared;
  if (attached) {
    auto mapped = map_file(attached.get());
    shared = mapped.first;
    message.keep(std::move(mapped.second));
  }
  while (!rest.empty()) {
    const std::string_view key = take_bytes(rest, take_number(rest));
    const uint64_t length = take_number(rest);
    const uint64_t offset = take_number(rest);
    std::string_view from_offset = shared;
    if (offset != kInline) take_bytes(from_offset, offset);
    message.add_view(std::string(key), take_bytes(offset == kInline ? rest : from_offset, length));
  }
  return {id, std::move(message)};
}

void Channel::wait(int16_t event, Clock::time_point deadline) const {
  constexpr int64_t kLongestPoll = 60'000;
  for (;;) {
    const int64_t left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()).count();
    pollfd wanted{socket_.get(), event, 0};
    const int ready = ::poll(&wanted, 1, static_cast<int>(std::clamp<int64_t>(left, 0, kLongestPoll)));
    if (ready > 0) return;
    if (ready < 0 && errno != EINTR) fail("cannot wait on the worker's socket");
    if (left <= 0) throw TimedOut();
  }
}

std::string Channel::read(size_t size, Descriptor& attached, Clock::time_point deadline) {
  std::string bytes(size, '\0');
  for (size_t got = 0; got < size;) {
    wait(POLLIN, deadline);
    Envelope envelope(&bytes[got], size - got);
    const ssize_t count = ::recvmsg(socket_.get(), &envelope, MSG_CMSG_CLOEXEC | MSG_DONTWAIT);
    if (!succeeded(count)) continue;
    got += count;
    if (const int fd = envelope.attached(); fd >= 0) attached = Descriptor(fd);
  }
  return bytes;
}

}  // namespace assay::wire
