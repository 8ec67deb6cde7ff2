# frozen_string_literal: true

module Casebook
  # A DAP session. One thread serves requests and owns the state; the program's threads come to
  # rest by posting themselves to it.
  class Session
    include Reporting

    # How long a step may hold the other threads back, and a pause may wait for a line to run.
    PATIENCE = 0.25
    CAPABILITIES = { supportsConfigurationDoneRequest: true, supportsFunctionBreakpoints: true,
                     supportsConditionalBreakpoints: true }.freeze

    DISABLED = 'the program disabled the TracePoints that watched it'

    class << self
      attr_accessor :current
    end

    # The block lets the program start, once the breakpoints are set.
    def initialize(socket, &start)
      @wire = Wire.new(socket)
      @start = start
      @pid = Real::PID.call
      @inspector = Inspector.new
      @breakpoints = Breakpoints.new(self, @wire)
      @arrivals = Queue.new
      @bell, @ringer = Real::PIPE.call.map { |io| Descriptor.new(io) }
      @resting = {}
      @rests = {}
      @ids = { Thread.main => 1 }
      @last_id = 1
      @held = []
      @tests = {}
      @counts = Hash.new(0)
      @holder = TracePoint.new(:line) { |trace| rest(Frames.capture) if Frames.user?(trace.path) && held? }
      Session.current = self
    end

    def configure(options)
      observe(options['watch'] || {}, options['exceptions'])
      @stops_on_entry = options['stopOnEntry']
      @is_attached = options['attached']
    end

    # For the stop in which rdbg handed the connection over.
    def outdate_stops
      @wire.event('continued', threadId: 1, allThreadsContinued: true)
    end

    def serve
      @server = Thread.current
      until @has_left
        ready, = Real::SELECT.call([@wire.socket, @bell.io], nil, nil, @on_delay && PATIENCE)
        next @on_delay.tap { @on_delay = nil }.call unless ready

        @bell.io.readpartial(4096) if ready.include?(@bell.io)
        admit(@arrivals.pop) until @arrivals.empty?
        respond(@wire.read || break) if ready.include?(@wire.socket)
      end
    rescue IOError, SystemCallError
      nil # The program has closed our descriptors.
    ensure
      leave if here?
    end

    # False in a forked child, which has the hooks but not the serving thread.
    def here?
      Real::PID.call == @pid
    end

    def resting?
      @resting.key?(Thread.current)
    end

    def own?(thread)
      thread == @server || thread.name&.start_with?('DEBUGGER__')
    end

    # A step from the header of a loop ends at the line whose event stood in for the header.
    def land(trace)
      return false unless @step&.thread == Thread.current && @step.stays?

      arrive(Frames.capture, trace, is_hooked: true)
      true
    end

    # For conditions that count hits without stopping.
    def count(name)
      @counts[name] += 1
    end

    def hit(ids, _trace, line: nil)
      return if ids.empty?

      if here?
        frames = Frames.capture
        frames.first&.shown_line = line
        return rest(frames, { reason: 'breakpoint', hitBreakpointIds: ids })
      end
      @wire.report(gap: "forked child #{Real::PID.call} ran past a breakpoint: only the parent is debugged")
      @breakpoints.clear
    end

    # Stops the calling thread. Without `stop`, it only keeps still while another is looked at.
    def rest(frames, stop = nil, extras = {}, is_live: true)
      return if !here? || resting?

      begin
        rest = @resting[Thread.current] = Rest.new(frames, stop, extras, is_live)
        @arrivals << rest
        @ringer.io.syswrite('.')
        rest.stay
      rescue ClosedQueueError, IOError, SystemCallError
        nil # The client has left.
      ensure
        @resting.delete(Thread.current)
      end
    end

    # The stop for an exception. `test` is the test that it has failed, if any.
    def raised(frames, stop, error, test, is_live:)
      report(raised: { failed_test: test }) if test
      rest(frames, stop, { '(exception)' => error }, is_live: is_live)
    end

    def finish(error)
      @faults&.uncaught(error)
      return unless here?

      flush
      @wire.event('exited', exitCode: SystemExit === error ? error.status : (error ? 1 : 0))
    end

    private

    def respond(request)
      body = dispatch(request['command'], request['arguments'] || {})
      @wire.answer(request, success: true, body: (body if Hash === body))
      @wire.event('initialized') if request['command'] == 'launch'
      @afterwards.tap { @afterwards = nil }&.call
    rescue StandardError => e
      @wire.answer(request, success: false, message: Refusal === e ? e.message : Errors.complaint(e))
    end

    def dispatch(command, arguments)
      case command
      when 'initialize' then CAPABILITIES
      when 'launch' then configure(arguments)
      when 'setBreakpoints'
        { breakpoints: @breakpoints.set_lines(arguments['source']['path'], arguments['breakpoints']) }
      when 'setFunctionBreakpoints' then { breakpoints: @breakpoints.set_functions(arguments['breakpoints']) }
      when 'setExceptionBreakpoints' then nil
      when 'configurationDone' then @afterwards = method(:start)
      when 'threads' then { threads: threads.map { |thread| { id: id_of(thread), name: name_of(thread) } } }
      when 'stackTrace' then thread_of(arguments).then { |one| @inspector.stack(one, @rests[one], arguments) }
      when 'scopes', 'variables', 'evaluate' then @inspector.public_send(command, arguments)
      when 'continue' then @afterwards = method(:run_on)
      when 'next', 'stepIn', 'stepOut' then step(command, thread_of(arguments))
      when 'pause' then @afterwards = method(:pause)
      when 'disconnect' then @afterwards = -> { arguments['terminateDebuggee'] ? Real::EXIT.call(1) : @has_left = true }
      else raise Refusal, "#{command} is not supported for Ruby"
      end
    end

    def start
      # The pause that follows an attach would come too late for a program that has yet to start.
      @pausing = 'entry' if @stops_on_entry || (@is_attached && @breakpoints.none?)
      hold if @pausing
      @wire.loaded($LOADED_FEATURES)
      expect_more
      @start.tap { @start = nil }.call
    end

    def threads
      Thread.list.reject { |thread| own?(thread) }
    end

    def id_of(thread)
      @ids[thread] ||= (@last_id += 1)
    end

    def name_of(thread)
      thread.name || (thread == Thread.main ? 'main' : "thread #{id_of(thread)}")
    end

    def thread_of(arguments)
      @ids.key(arguments['threadId']) or raise Refusal, 'there is no such thread'
    end

    # A thread that an expression starts is not held, or the expression could not wait for it.
    def hold
      @held = threads
      @holder.enable unless @holder.enabled?
    end

    def held?
      @held.include?(Thread.current) && @step&.thread != Thread.current
    end

    def admit(rest)
      return rest.release if !rest.stop && !@holder.enabled?

      @rests[rest.thread] = rest
      rest.stop ||= { reason: @pausing } if @pausing
      is_waiting = @step && @holder.enabled? && @step.thread != rest.thread && !@pausing
      announce(rest) if rest.stop && !@is_stopped && !is_waiting
    end

    def announce(rest)
      @step&.cancel
      @step = @pausing = @on_delay = nil
      @is_stopped = true
      hold
      @wire.event('stopped', threadId: id_of(rest.thread), allThreadsStopped: true, **rest.stop)
      rest.stop = nil
    end

    # Threads that reached a breakpoint in the meantime have their turn first.
    def run_on
      @inspector.forget
      @is_stopped = false
      queued = @rests.each_value.find do |rest|
        ids = rest.stop&.fetch(:hitBreakpointIds, nil)
        ids ? @breakpoints.any?(ids) : rest.stop
      end
      queued ? announce(queued) : release_all
    end

    def release_all
      @holder.disable
      @rests.each_value(&:release).clear
      # A thread that has ended holds on to its result.
      @held = []
      @ids.select! { |thread, _| thread.alive? }
    end

    def step(motion, thread)
      rest = @rests[thread] or raise Refusal, 'that thread waits or is in a library, so it cannot step'
      # After an uncaught exception there is no next line.
      return @afterwards = method(:run_on) unless rest.is_live && rest.frames.any?

      @afterwards = lambda do
        @inspector.forget
        @is_stopped = false
        @step = Step.new(motion, thread, rest.frames.first) { |frames, trace| arrive(frames, trace) }
        # The step may be waiting for another thread, or may have ended its own.
        @on_delay = method(:run_on)
        @rests.delete(thread).release
      end
    end

    def arrive(frames, trace, is_hooked: false)
      return if resting? || !here?
      return rest(frames, { reason: 'step' }, { '(return)' => trace.return_value }) if trace.event != :line

      ids = @breakpoints.inline?(frames.first.iseq, trace.lineno) ? [] : @breakpoints.at_line(frames.first.path, trace)
      rest(frames, ids.empty? ? { reason: 'step' } : { reason: 'breakpoint', hitBreakpointIds: ids })
      @breakpoints.pass unless is_hooked
    end

    def pause
      return if @is_stopped

      @step&.cancel
      @step = nil
      @pausing = 'pause'
      hold
      @on_delay = method(:interrupt)
    end

    # No line has run, so every thread waits. A signal reaches the main one even so.
    def interrupt
      previous = Real::TRAP.call('URG') do
        Real::TRAP.call('URG', previous)
        rest(Frames.capture)
      end
      Real::KILL.call('URG', @pid)
    end

    def leave
      Session.current = nil
      @breakpoints.clear
      @faults&.close
      @tracing&.close
      @covering&.close
      @step&.cancel
      @arrivals.close
      @arrivals.pop.release until @arrivals.empty?
      release_all
      @start&.call
      @inspector.forget
      100.times { Real::SLEEP.call(0.005) if @resting.any? }
      @breakpoints.unhook
      [@wire, @ringer, @bell].each(&:close)
    end
  end

  at_exit { Session.current&.finish($!) }
end
