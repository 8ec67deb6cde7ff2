# frozen_string_literal: true

# What the hook loads once it has connected.

%w[
  real wire frames values errors models statements names breakpoints step recording tracing faults leaving rest
  story functions covering inspector reporting session channel hits watcher testing minitest rspec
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

  # `welcome` is the text of the protocol's `Welcome`.
  def self.start(socket, welcome)
    $stdout.sync = $stderr.sync = true
    watch = Wire.parse(welcome)['watch']
    watch ? Watcher.new(Channel.new(socket), watch) : debug(socket)
    Leaving.watch
    Testing.watch
    Thread.prepend(WatchedThread)
    Thread.singleton_class.prepend(WatchedThreads)
    Kernel.define_method(:debugger, Break.instance_method(:debugger))
    %i[break b].each { |name| Binding.define_method(name, Break.instance_method(:debugger)) }
  end

  def self.debug(socket)
    ready = Queue.new
    session = Session.new(socket) { ready.close }
    Thread.new { session.serve }.name = 'casebook'
    ready.pop
  end
end
