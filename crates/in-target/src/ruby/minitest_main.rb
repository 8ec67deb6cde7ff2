# frozen_string_literal: true

# The main script of a run of minitest. Its arguments are whether to go on after a file that does not
# load (`true` or `false`), the same for whether a test is named, a count, that
# many files, and minitest's options.

# The same order every time, so that evidence can be checked again.
ENV['SEED'] ||= '0'
$LOAD_PATH.unshift(*%w[lib test spec].map { |folder| File.expand_path(folder) })
Casebook::Testing.await
runs_all, has_name = ARGV.shift(2).map { |word| word == 'true' }
ARGV.shift(Integer(ARGV.shift)).each do |file|
  require file
rescue SignalException
  raise
rescue Exception => e
  # A file may leave early where its tests do not apply.
  next if SystemExit === e && e.success?

  Casebook::MinitestReporter.broken_file(file, e)
  raise unless runs_all

  Casebook::Testing.failed(e)
  warn e.full_message(highlight: false)
end
exit Casebook::MinitestReporter.passed? unless defined?(Minitest::Test)

# A failure of `test_sum_all` must not be told beside the suspects of `test_sum`.
if has_name && Casebook::Session.current&.covering
  # The options start with `-n /PATTERN/`.
  whole = /(\A|#|::|#test_\d{4}_)#{ARGV[1][1..-2]}\z/
  suites = Minitest::Runnable.runnables
  ids = suites.flat_map { |suite| suite.instance_methods.grep(/\Atest_/).map { |name| "#{suite}##{name}" } }
  ARGV[1] = "/#{whole.source}/" if ids.any?(whole)
end
Minitest.autorun
