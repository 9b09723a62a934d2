#include "sievefs/splits/tar_header.h"

#include <tar.h>

#include <algorithm>
#include <numeric>

namespace sievefs {
namespace {

struct Field {
  size_t offset = 0;
  size_t size = 0;
};
constexpr Field kName{0, 100};
constexpr Field kMode{100, 8};
constexpr Field kUid{108, 8};
constexpr Field kGid{116, 8};
constexpr Field kSize{124, 12};
constexpr Field kMtime{136, 12};
constexpr Field kChecksum{148, 8};
constexpr Field kType{156, 1};
constexpr Field kMagic{257, 8};

constexpr char kLongNameType = 'L';

std::string_view name_of(const Piece& file) { return file.path.substr(1); }

// In octal if it fits, and otherwise in base 256, which the top bit marks.
void write_number(char* block, Field field, int64_t value) {
  const size_t digits = field.size - 1;
  char* text = block + field.offset;
  if (value >= 0 && value >> 3 * digits == 0) {
    for (size_t i = digits; i-- > 0; value >>= 3) text[i] = static_cast<char>('0' + (value & 7));
  } else {
    for (size_t i = field.size; i-- > 0; value >>= 8) text[i] = static_cast<char>(value);
    text[0] |= '\x80';
  }
}

void write_block(char* block, std::string_view name, char type, uint64_t size, int64_t mtime) {
  name.copy(block + kName.offset, kName.size);
  write_number(block, kMode, 0644);
  write_number(block, kUid, 0);
  write_number(block, kGid, 0);
  write_number(block, kSize, static_cast<int64_t>(size));
  write_number(block, kMtime, mtime);
  block[kType.offset] = type;
  std::string_view("ustar  ").copy(block + kMagic.offset, kMagic.size);

  // The sum takes its own field for spaces. Only zeros follow the magic.
  const auto* bytes = reinterpret_cast<const unsigned char*>(block);
  const unsigned sum =
      std::accumulate(bytes, bytes + kMagic.offset + kMagic.size, unsigned{' ' * kChecksum.size});
  write_number(block, kChecksum, sum);
}

}  // namespace

size_t tar_header_size(const Piece& file) {
  const size_t length = name_of(file).size();
  return length <= kName.size ? kTarBlock : 2 * kTarBlock + round_up(length + 1, kTarBlock);
}

void write_tar_header(const Piece& file, std::span<char> header) {
  std::ranges::fill(header, '\0');
  const std::string_view name = name_of(file);
  if (name.size() > kName.size) {
    write_block(header.data(), "././@LongLink", kLongNameType, name.size() + 1, 0);
    name.copy(&header[kTarBlock], name.size());
  }
  write_block(header.last(kTarBlock).data(), name, REGTYPE, file.version.size,
              file.version.mtime.seconds);
}

uint64_t tar_ending_size(uint64_t members) {
  constexpr uint64_t kRecord = 20 * kTarBlock;
  return round_up(members + 2 * kTarBlock, kRecord) - members;
}

}  // namespace sievefs
