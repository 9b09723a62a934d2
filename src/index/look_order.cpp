#include "sievefs/index/look_order.h"

namespace sievefs {

LookOrder::Turn::Turn(LookOrder& order, NodeId directory)
    : order_(order), id_(directory), directory_(order.enter(directory, number_)) {}

LookOrder::Turn::~Turn() { order_.leave(id_); }

bool LookOrder::Turn::is_overtaken_at(std::string_view name) const {
  if (directory_.listing_ended > number_) return true;
  if (directory_.latest_name <= number_) return false;
  const auto found = directory_.names.find(std::string(name));
  return found != directory_.names.end() && found->second > number_;
}

LookOrder::Directory& LookOrder::enter(NodeId id, uint64_t& number) {
  const MutexLock lock(mutex_);
  number = ++latest_;
  Directory& directory = directories_[id];
  ++directory.looks;
  return directory;
}

void LookOrder::leave(NodeId id) {
  const MutexLock lock(mutex_);
  if (--directories_.at(id).looks == 0) directories_.erase(id);
}

}  // namespace sievefs
