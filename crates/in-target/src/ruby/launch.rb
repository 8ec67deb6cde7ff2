# frozen_string_literal: true

# Loaded with `ruby -r`, so that the program is still the main script.

# The gem is not activated, so that a Gemfile need not list it.
paths = Gem::Specification.find_by_name('debug').full_require_paths
$LOAD_PATH.unshift(*paths)
require paths.map { |path| "#{path}/debug/frame_info.rb" }.find { |file| File.exist?(file) }
paths.each { |path| $LOAD_PATH.delete_at($LOAD_PATH.index(path)) }
# The whole gem would start a console on the program's input.
$LOADED_FEATURES.push('debug.rb', 'debug/prelude.rb')

require 'socket.so'
%w[
  real wire frames values errors models statements names breakpoints step recording tracing faults children rest
  story functions covering inspector session
].each { |name| require_relative name }

module Casebook
  # An exception that ends a thread never reaches `at_exit`.
  def self.watched(body)
    body && proc do |*arguments|
      body.call(*arguments)
    rescue Exception => e
      Session.current&.faults&.uncaught(e) if Thread.current.report_on_exception
      raise
    end.ruby2_keywords
  end

  # For `Thread.new`.
  module WatchedThread
    ruby2_keywords def initialize(*arguments, &body)
      super(*arguments, &Casebook.watched(body))
    end
  end

  # For the other ways to start a thread, and for programs that join every thread there is.
  module WatchedThreads
    %i[start fork].each do |name|
      define_method(name) { |*arguments, &body| super(*arguments, &Casebook.watched(body)) }
      ruby2_keywords name
    end

    def list
      super.reject { |thread| Session.current&.own?(thread) }
    end
  end

  # The gem's ways to stop from the source.
  module Break
    def debugger(*, **)
      Session.current&.rest(Frames.capture, { reason: 'pause' })
      nil
    end
  end

  # A child of the program is not debugged, and has no use for the token.
  port, token = ENV.delete('CASEBOOK_HOOK').split(':', 2)
  $stdout.sync = $stderr.sync = true
  require 'bundler/setup' if ENV['BUNDLE_GEMFILE']

  ready = Queue.new
  session = Session.new(TCPSocket.new('127.0.0.1', Integer(port))) { ready.close }
  session.greet(token) or abort 'casebook refused the connection'
  Thread.new { session.serve }.name = 'casebook'
  Children.watch { |gap| session.report_anywhere(gap: gap) }
  Thread.prepend(WatchedThread)
  Thread.singleton_class.prepend(WatchedThreads)
  Kernel.define_method(:debugger, Break.instance_method(:debugger))
  %i[break b].each { |name| Binding.define_method(name, Break.instance_method(:debugger)) }
  ready.pop
end
