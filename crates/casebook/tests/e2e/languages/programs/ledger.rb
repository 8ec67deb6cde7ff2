def double(n)
  n * 2 # @inside
end

def total(entries)
  balance = 0
  entries.each do |entry|
    amount = entry[:amount]
    amount = double(amount) / 2 # @double
    balance += amount # @add
  end
  balance
end

def explode
  limit = 41
  raise ArgumentError, "over #{limit}" # @crash
end

def spin
  $stdout.sync = true
  puts 'ready'
  ticks = 0
  loop do
    ticks += 1 # @tick
    puts 'tick' if (ticks % 20).zero?
    sleep 0.005
  end
end

def main(mode = nil)
  if mode == 'echo'
    puts "got #{$stdin.gets}"
    puts "colour #{ENV.fetch('COLOUR')}"
    return 0
  end
  explode if mode == 'crash'
  spin if mode == 'spin'
  entries = [{ name: 'tea', amount: 3 }, { name: 'cake', amount: 4 }]
  result = total(entries) # @call
  puts "total #{result}"
  3
end

exit main(*ARGV) if __FILE__ == $0
