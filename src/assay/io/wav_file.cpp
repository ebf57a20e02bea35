#include "assay/io/wav_file.h"

#include <cmath>
#include <cstring>

#include "assay/base/error.h"
#include "assay/tensor/tensor.h"

namespace assay::io {
namespace {

constexpr int kWavIntegers = 1, kWavFloats = 3, kWavExtensible = 0xfffe;
constexpr int64_t kLowestRate = 1000, kHighestRate = 768'000;

template <class T>
T wav_field(std::string_view bytes, size_t offset) {
  if (offset + sizeof(T) > bytes.size()) bad_input("the WAV file ends in the middle of a header");
  T value;
  std::memcpy(&value, bytes.data() + offset, sizeof(T));
  return value;
}

double wav_sample(std::string_view bytes, bool is_float) {
  if (is_float) return bytes.size() == sizeof(float) ? wav_field<float>(bytes, 0) : wav_field<double>(bytes, 0);
  if (bytes.size() == 1) return (static_cast<unsigned char>(bytes[0]) - 128) / 128.0;
  int32_t wide = 0;
  std::memcpy(reinterpret_cast<char*>(&wide) + sizeof(wide) - bytes.size(), bytes.data(), bytes.size());
  return wide * 0x1p-31;
}

}  // namespace

Sound decode_wav(const Bytes& content) {
  std::string_view rest = content.view();
  if (rest.size() < 12 || !(rest.starts_with("RIFF") || rest.starts_with("RF64")) || rest.substr(8, 4) != "WAVE")
    throw Error(Cause::kBadInput, "it is no WAV file", "convert it, as with `ffmpeg -i FILE out.wav`");
  std::string_view format;
  std::string_view data;
  for (rest.remove_prefix(12); rest.size() >= 8 && data.empty();) {
    const size_t size = wav_field<uint32_t>(rest, 4);
    if (rest.starts_with("fmt ")) format = rest.substr(8, size);
    // A program that writes to a pipe cannot fill in the size.
    if (rest.starts_with("data")) data = rest.substr(8, size == 0 ? std::string_view::npos : size);
    rest.remove_prefix(std::min(8 + size + (size % 2), rest.size()));
  }
  const auto tag = wav_field<uint16_t>(format, 0);
  const int coding = tag == kWavExtensible ? wav_field<uint16_t>(format, 24) : tag;
  const size_t channels = wav_field<uint16_t>(format, 2);
  const size_t width = (wav_field<uint16_t>(format, 14) + 7) / 8;
  if (!(coding == kWavIntegers && width >= 1 && width <= 4) && !(coding == kWavFloats && (width == 4 || width == 8)))
    throw Error(Cause::kBadInput, "its sound is compressed", "convert it, as with `ffmpeg -i FILE out.wav`");
  Sound sound{wav_field<uint32_t>(format, 4)};
  if (sound.rate < kLowestRate || sound.rate > kHighestRate) bad_input("it has {} samples a second", sound.rate);
  if (channels == 0 || data.size() < channels * width) bad_input("it holds no sound");
  require_memory_for(data.size() / channels / width * sizeof(double));
  sound.samples.resize(data.size() / channels / width);
  for (size_t i = 0; i < sound.samples.size() * channels; ++i) {
    const double value = wav_sample(data.substr(i * width, width), coding == kWavFloats);
    if (!std::isfinite(value)) bad_input("its sound holds NaN or infinity");
    sound.samples[i / channels] += value / static_cast<double>(channels);
  }
  return sound;
}

}  // namespace assay::io
