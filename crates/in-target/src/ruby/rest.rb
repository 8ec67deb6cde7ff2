# frozen_string_literal: true

module Casebook
  # A thread at rest. It evaluates expressions itself, so that they see its locks and its locals.
  class Rest
    LIMIT = 8
    # Not a StandardError, which the expression might rescue.
    Overdue = Class.new(Exception)

    attr_reader :thread, :frames, :extras, :is_live
    # The `stopped` event that it has yet to cause.
    attr_accessor :stop

    def initialize(frames, stop, extras, is_live)
      @thread = Thread.current
      @frames = frames
      @stop = stop
      @extras = extras
      @is_live = is_live
      @jobs = Queue.new
    end

    # Called by the thread itself. Another thread's `raise`, such as a timeout, waits until after.
    def stay
      Thread.handle_interrupt(Exception => :never) do
        while (job = Real.blocking { @jobs.pop })
          job.call
        end
      end
    end

    def release
      @jobs.close
    end

    def perform(&work)
      finished, finishing = Real::PIPE.call
      outcome = nil
      @jobs << lambda do
        outcome = [Thread.handle_interrupt(Overdue => :immediate, &work)]
      rescue Exception => e
        outcome = [nil, Overdue === e ? "interrupted after #{LIMIT} s" : Errors.complaint(e)]
      ensure
        discard_late_interrupt
        finishing.close
      end
      unless Real::SELECT.call([finished], nil, nil, LIMIT)
        @thread.raise(Overdue) unless outcome
        Real::SELECT.call([finished], nil, nil, 1)
      end
      value, error = outcome || [nil, "no result within #{LIMIT} s; it may still be running"]
      error ? raise(Refusal, error) : value
    ensure
      finished&.close
    end

    private

    def discard_late_interrupt
      Thread.handle_interrupt(Overdue => :immediate) { Thread.pass if Thread.pending_interrupt? }
    rescue Overdue
      nil
    end
  end

  # A request that cannot be met, with the reason for the user.
  Refusal = Class.new(StandardError)
end
