# frozen_string_literal: true

module Casebook
  # Ruby's own methods, taken before a test can stub them or a class can redefine them.
  module Real
    PID, KILL = %i[pid kill].map { |name| Process.method(name) }
    SELECT, PIPE = %i[select pipe].map { |name| IO.method(name) }
    REALPATH, IS_FILE, IDENTICAL, BINREAD = %i[realpath file? identical? binread].map { |name| File.method(name) }
    OPEN = File.method(:open)
    PWD = Dir.method(:pwd)
    SLEEP, TRAP, EXIT = %i[sleep trap exit!].map { |name| Kernel.method(name) }
    STAT, WRITE = %i[stat write].map { |name| IO.instance_method(name) }
    # A BasicObject has none of these.
    CLASS, SINGLETON, METHOD, FIELDS, FIELD =
      %i[class singleton_class method instance_variables instance_variable_get].map { |name| Kernel.instance_method(name) }
    SAME = BasicObject.instance_method(:equal?)
    NAME, ANCESTORS, INHERITS, INSTANCE_METHOD, DEFINES, DEFINES_PRIVATE =
      %i[name ancestors <= instance_method method_defined? private_method_defined?].map { |name| Module.instance_method(name) }

    # Under a fiber scheduler, a wait would let the thread's other fibers run.
    def self.blocking(&work)
      return yield unless Fiber.respond_to?(:scheduler) && Fiber.scheduler && !Fiber.blocking?

      Fiber.new(blocking: true, &work).resume
    end

    def self.defines?(owner, name, inherit = true)
      DEFINES.bind_call(owner, name, inherit) || DEFINES_PRIVATE.bind_call(owner, name, inherit)
    end
  end

  # One of our descriptors. The program may close it by number, and open something else there.
  class Descriptor
    def initialize(io)
      @io = io
      @identity = identity
      io.autoclose = false
    end

    def io
      identity == @identity ? @io : raise(IOError, 'closed by the program')
    end

    def write(text)
      Real::WRITE.bind_call(io, text)
    end

    def close
      io.autoclose = true
      io.close
    rescue IOError, SystemCallError
      nil
    end

    private

    def identity
      Real::STAT.bind_call(@io).then { |stat| [stat.dev, stat.ino] }
    end
  end
end
