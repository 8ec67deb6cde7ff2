# frozen_string_literal: true

module Casebook
  # Takes a connection over from rdbg's own server, and hands the process back as it was. Left to
  # itself, debug 1.4 never removes a breakpoint, and kills a stopped process whose client dies.
  def self.take_over(options)
    ui = DEBUGGER__::SESSION.instance_variable_get(:@ui)
    return if ui.singleton_methods(false).include?(:recv_request)

    ui.define_singleton_method(:recv_request) do
      commands = @q_msg
      # A second pause may be on its way, and nobody is going to answer it.
      define_singleton_method(:event) { |*| nil }
      define_singleton_method(:readline) { |*| commands.pop || 'continue' }
      session = Session.new(@sock) { commands.close }
      session.configure(options.merge('attached' => true))
      session.outdate_stops
      session.serve
      nil
    ensure
      100.times { Real::SLEEP.call(0.005) if DEBUGGER__::SESSION.in_subsession? }
      singleton_class.remove_method(:recv_request, :event, :readline)
    end
  end
end
