// Values that are costly to make, by key.
#pragma once

#include <map>
#include <memory>
#include <mutex>

namespace lanewise {

/// For any number of threads. A value is made outside the lock, so perhaps twice.
template <class Key, class Made>
class Memo {
 public:
  template <class Make>
  std::shared_ptr<Made> get(const Key& key, Make make) {
    std::unique_lock lock(mutex_);
    if (const auto found = made_.find(key); found != made_.end()) return found->second;
    lock.unlock();
    const std::shared_ptr<Made> made = make();
    lock.lock();
    return made_.emplace(key, made).first->second;
  }

 private:
  std::mutex mutex_;
  std::map<Key, std::shared_ptr<Made>> made_;
};

}  // namespace lanewise
